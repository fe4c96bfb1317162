"""The int8 op against integer arithmetic in NumPy."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_close, assert_equal, only_on_the_cpu, random_grid
from tf_sparse_ops.ops.grids.convolve import convolve
from tf_sparse_ops.ops.grids.int8_kernel import Int8Kernel
from tf_sparse_ops.ops.plumbing.geometry import make_window

WINDOW = make_window((3, 3), 1, "same", 1)


def rounded(rng, inputs, outputs, low=-2.0):
    matrices = rng.standard_normal((9, inputs, outputs))
    return matrices, Int8Kernel.of(matrices, low * rng.uniform(0.5, 1, inputs), np.full(inputs, 3))


def in_int8(grid, kernel):
    return convolve(grid, kernel, None, WINDOW, submanifold=True)["features"].numpy()


def by_integers(grid, kernel):
    features, coords = grid["features"].numpy(), grid["coords"].numpy()
    levels = np.clip(features * kernel.input_scale + kernel.zero_point, 0, 127).round()
    levels = levels.astype(int) - kernel.zero_point
    row_at = {tuple(place): row for row, place in enumerate(coords)}
    channels = np.arange(features.shape[1])
    sums = np.zeros((len(coords), kernel.kernel.shape[2]), int)
    for tap, (x, y) in enumerate(np.ndindex(3, 3)):
        matrix = kernel.kernel[tap, channels // 4, :, channels % 4]
        for row, place in enumerate(coords + np.array([0, x - 1, y - 1])):
            if tuple(place) in row_at:
                sums[row] += levels[row_at[tuple(place)]] @ matrix
    return sums.astype(np.float32) * kernel.output_scale


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (7, 20), (32, 16), (50, 80)])
@pytest.mark.parametrize("low", [0.0, -2.0])
def test_it_gives_the_integer_sums(rng, inputs, outputs, low):
    grid, (_, kernel) = (
        random_grid(rng, (14, 14), 250, inputs, tf.float32, 2),
        rounded(rng, inputs, outputs, low),
    )
    compare = assert_close if tf.config.list_logical_devices("GPU") else assert_equal
    compare(in_int8(grid, kernel), by_integers(grid, kernel))


def test_it_is_near_the_float_result(rng):
    grid, (matrices, kernel) = random_grid(rng, (9, 9), 60, 24, tf.float32, 1), rounded(rng, 24, 8)
    grid["features"] = tf.clip_by_value(grid["features"], -1, 3)
    exact = tso.submanifold_conv(grid, matrices.reshape(3, 3, 24, 8))["features"].numpy()
    assert np.std(in_int8(grid, kernel) - exact) < 0.02 * np.std(exact)


def test_nan_spreads_as_in_float_and_infinity_is_clipped(rng):
    features = np.ones((5, 8), np.float32)
    features[0, 3], features[4] = np.nan, np.inf
    grid, _ = tso.from_coords([[0, 0, x] for x in range(5)], features)
    assert (
        np.isnan(in_int8(grid, rounded(rng, 8, 3)[1])).tolist()
        == [[True] * 3] * 2 + [[False] * 3] * 3
    )


def test_no_sites(rng):
    grid, _ = tso.voxelize(np.zeros((0, 2)), np.zeros((0, 8), np.float32), 1)
    assert in_int8(grid, rounded(rng, 8, 3)[1]).shape == (0, 3)


@only_on_the_cpu
def test_the_longest_sum_does_not_overflow():
    def largest_sum(inputs):
        grid, _ = tso.from_coords([[0, 0]], np.full((1, inputs), 127, np.float32))
        weights = np.full((1, -(-inputs // 4), 1, 4), -128, np.int8)
        kernel = Int8Kernel(
            weights, np.ones(inputs, "f4"), np.zeros(inputs, "i1"), np.ones(1, "f4")
        )
        return convolve(grid, kernel, None, make_window((1,), 1, "same", 1))["features"]

    assert largest_sum(2**17).numpy().item() == -128 * 127 * 2**17
    with pytest.raises(BAD_INPUT, match="131,072"):
        largest_sum(2**17 + 1)
