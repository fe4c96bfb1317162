"""A plain float32 sum of one constant drifts, since every term is rounded the same way."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu import fake_gpu
from tests.helpers import DTYPES, assert_close, numbers, with_gradients

MILLION = 10**6
CONSTANTS = np.float32([0.1, 0.3, 0.7, 1.1])


def assert_times_constants(actual, factor):
    """Each channel on its own, within 1e-5."""
    expected = np.broadcast_to(factor * numbers(CONSTANTS), actual.shape)
    np.testing.assert_allclose(numbers(actual), expected, rtol=1e-5)


def constants(shape):
    return np.broadcast_to(CONSTANTS, shape)


def line(count):
    """One sample of adjacent sites, each with the constants as its features."""
    coords = np.column_stack([np.zeros(count, np.int64), np.arange(count)])
    return tso.from_coords(coords, constants((count, 4)))[0]


def gradient(function, value):
    """The gradient to `value` when every output row is given the constants."""
    return with_gradients(function, [value], constants)[1][0]


@pytest.mark.parametrize(("reduce", "factor"), [("mean", 1), ("sum", MILLION)])
def test_a_million_points_in_one_voxel(reduce, factor):
    grid, _ = tso.voxelize(np.zeros((MILLION, 1)), constants((MILLION, 4)), 1.0, reduce=reduce)
    assert_times_constants(grid["features"], factor)


def test_the_gradient_of_to_points():
    grid, site = line(1), np.zeros(MILLION, np.int64)
    grad = gradient(lambda x: tso.to_points({**grid, "features": x}, site), grid["features"])
    assert_times_constants(grad, MILLION)


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize("reduce", ["mean", "sum"])
def test_crowded_voxels_among_ordinary_ones(rng, reduce, dtype):
    counts = [1, 63, 64, 65, 2, 127, 128, 129, 5, 40000]
    voxel = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    features = tf.cast(rng.uniform(0, 1, (len(voxel), 3)), dtype)
    merged = tso.voxelize(voxel[:, None], features, 1.0, reduce=reduce)[0]["features"]
    for row in range(len(counts)):
        assert_close(merged[row], getattr(np, reduce)(numbers(features)[voxel == row], 0))


def test_a_voxel_has_the_same_bits_alone_and_shared_among_threads(rng):
    voxel = rng.integers(0, 50, 100_000)
    features = rng.standard_normal((len(voxel), 3), np.float32)
    together = tso.voxelize(voxel[:, None], features, 1.0)[0]["features"]
    for row in (0, 24, 49):
        own = voxel == row
        alone = tso.voxelize(voxel[own, None], features[own], 1.0)[0]["features"]
        np.testing.assert_array_equal(alone[0], together[row])


def test_global_pool_and_the_gradient_of_broadcast():
    grid = line(MILLION)
    assert_times_constants(tso.global_pool(grid), 1)
    assert_times_constants(gradient(lambda x: tso.broadcast(x, grid), tf.ones([1, 4])), MILLION)


@pytest.mark.parametrize("taps", [128, 129, 4096])
def test_a_long_window(taps):
    assert_times_constants(tso.avg_pool(line(taps), taps)["features"], 1)


def test_the_gradient_of_a_site_in_many_windows():
    grid = line(1)

    def pool(features):
        return tso.avg_pool({**grid, "features": features}, 4096, strides=1)

    assert_times_constants(gradient(pool, grid["features"]), 4096)


def test_batch_norm_and_its_offset_gradient():
    grid, norm = line(MILLION), tso.layers.BatchNormalization(momentum=0.0)
    with tf.GradientTape() as tape:
        output = norm(grid, training=True)["features"]
    assert_times_constants(norm.moving_mean.value, 1)
    upstream = tf.constant(constants(output.shape))
    assert_times_constants(tape.gradient(output, norm.beta, upstream), MILLION)


def test_the_gradients_of_a_bias_and_a_depthwise_kernel():
    grid = {**line(MILLION), "features": tf.ones([MILLION, 4])}
    _, grads = with_gradients(
        lambda kernel, bias: tso.submanifold_conv(grid, kernel, bias=bias),
        [tf.ones([1, 1, 4]), tf.ones([4])],
        constants,
    )
    for grad in grads:
        assert_times_constants(grad, MILLION)


def test_the_gradient_of_a_large_kernel():
    # Many taps make the CPU cut each tap's sum into fewer and longer parts. The emulator would take
    # minutes over them all, and its sums are as long with three.
    rows, taps = 90_000, 3 if fake_gpu.IS_ACTIVE else 125
    grid = {**line(rows), "features": tf.ones([rows, 1])}
    grad = gradient(lambda kernel: tso.submanifold_conv(grid, kernel), tf.ones([taps, 1, 4]))
    pairs = rows - np.abs(np.arange(taps) - taps // 2)
    assert_times_constants(grad, pairs[:, None, None])
