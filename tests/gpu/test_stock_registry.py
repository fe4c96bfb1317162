"""The fake GPU must place stock ops as a real one does."""

import pytest
import tensorflow as tf

from tests.gpu.fake_gpu import stock_registry
from tests.helpers import run_forked


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels")
def test_the_list_of_stock_kernels_is_that_of_this_tensorflow():
    # Other tests register kernels of their own, so a new process reads the registry.
    listing = run_forked(
        "-c", f"from {stock_registry.__name__} import listing; print(listing(), end='')"
    )
    is_current = stock_registry.PATH.read_text() == listing
    assert is_current, "Run `python -m tests.gpu.fake_gpu.stock_registry`."
