"""The float32 convolution as a GPU runs it by default. The other tests turn TF32 off."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, normal, random_grid, with_gradients
from tf_sparse_ops._checks.tolerances import FROM_EXACT

pytestmark = pytest.mark.skipif(
    not (tso.build_info()["cuda"] and tf.config.list_physical_devices("GPU")), reason="needs a GPU"
)


@contextlib.contextmanager
def tf32():
    tf.config.experimental.enable_tensor_float_32_execution(True)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(False)


def output_and_gradients(grid, kernel, strides):
    def convolve(features, kernel):
        return tso.conv({**grid, "features": features}, kernel, strides=strides, padding="same")

    upstream = np.random.default_rng(0).standard_normal
    output, gradients = with_gradients(convolve, [grid["features"], kernel], upstream)
    return [output["features"], *gradients]


@pytest.mark.parametrize(
    ("inputs", "outputs", "strides"), [(4, 16, 1), (16, 32, 2), (64, 64, 2), (37, 9, 1)]
)
def test_tf32_is_close_and_repeatable(rng, inputs, outputs, strides):
    grid, kernel = random_grid(rng, (9, 9), 70, inputs), normal(rng, (3, 3, inputs, outputs))
    with tf.device("/CPU:0"):
        exact = output_and_gradients(grid, kernel, strides)
    with tf32():
        first, second = (output_and_gradients(dict(grid), kernel, strides) for _ in range(2))
    for actual, again, expected in zip(first, second, exact, strict=True):
        assert_close(actual, expected, FROM_EXACT["tf32"])
        assert_equal(again, actual)


def test_tf32_keeps_the_range_of_float32(rng):
    grid, kernel = random_grid(rng, (9, 9), 70, 16), normal(rng, (3, 3, 16, 16))
    huge = {**grid, "features": grid["features"] * 2.0**100}
    with tf32():
        expected = tso.submanifold_conv(grid, kernel)["features"]
        assert_equal(tso.submanifold_conv(huge, kernel * 2.0**-100)["features"], expected)
