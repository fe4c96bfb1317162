import gc
import os
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.gpu import fake_gpu

pytest.register_assert_rewrite("tests.helpers")

# Code that AutoGraph cannot convert would print a warning in every user's trace.
os.environ["AUTOGRAPH_STRICT_CONVERSION"] = "1"
# The tolerances are for float32. A GPU would otherwise multiply in the coarser TF32.
tf.config.experimental.enable_tensor_float_32_execution(False)
# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# XLA cannot compile for the fake GPU.
collect_ignore = ["layers/test_xla.py"] if fake_gpu.IS_ACTIVE else ["gpu/on_fake_gpu"]


# These take several times as long on the fake GPU: whole models, and sums of many terms.
SLOW_ON_FAKE_GPU = ("layers", "loops", "deploy", "test_long_sums", "test_distant_sites")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items if fake_gpu.IS_ACTIVE else ():
        if {item.path.parent.name, item.path.stem} & {*SLOW_ON_FAKE_GPU}:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    # What has been imported lives to the end, so the garbage collector need not walk it again.
    gc.freeze()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)


@pytest.fixture(autouse=True)
def _float32():
    keras.config.set_dtype_policy("float32")
