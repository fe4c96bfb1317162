import contextlib
import gc
import os

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso

pytest.register_assert_rewrite("tests.helpers")

# Code that AutoGraph cannot convert would print a warning in every user's trace.
os.environ["AUTOGRAPH_STRICT_CONVERSION"] = "1"
# The emulated GPU kernels take the place of the CPU's, if they are loaded before any op has run.
if os.environ.get("TFSO_EMULATOR"):
    tf.load_op_library(os.environ["TFSO_EMULATOR"])
# The tolerances are for float32. A GPU would otherwise multiply in the coarser TF32.
tf.config.experimental.enable_tensor_float_32_execution(False)
ON_GPU = bool(tso.build_info()["cuda"] and tf.config.list_physical_devices("GPU"))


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
def _float32_on_the_best_device():
    keras.config.set_dtype_policy("float32")
    with tf.device("/GPU:0") if ON_GPU else contextlib.nullcontext():
        yield
