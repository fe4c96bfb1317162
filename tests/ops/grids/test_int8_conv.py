"""The int8 op against integer arithmetic in NumPy."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_close, assert_equal, only_on_the_cpu, random_grid
from tf_sparse_ops._deploy.portable.export import STOCK_FORMS
from tf_sparse_ops._ops.grids.batch_norm import NormSettings
from tf_sparse_ops._ops.grids.convolve import convolve
from tf_sparse_ops._ops.grids.int8_conv import Int8Kernel
from tf_sparse_ops._ops.plumbing.geometry import make_window
from tf_sparse_ops._ops.plumbing.library import raw_ops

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


@pytest.mark.parametrize("form", ["native", "portable"])
@pytest.mark.parametrize("activates", [False, True])
def test_values_that_are_not_finite_spread_as_in_float(rng, form, activates):
    matrices = rng.choice([-1.0, 1.0], (9, 10, 5))
    kernel = Int8Kernel.of(matrices, np.full(10, -2.0), np.full(10, 3.0))
    features = np.ones((300, 10), np.float32)
    features[[0, 100, 200, 201, 299], [3, 9, 0, 4, 5]] = np.nan, np.inf, np.inf, -np.inf, -np.inf
    grid, _ = tso.from_coords([[0, 0, x] for x in range(300)], features)
    ones = np.ones(5, np.float32)
    norm = NormSettings(ones, ones, ones, ones, 1e-3, 0.0) if activates else None

    def run(kernel):
        return convolve(grid, kernel, None, WINDOW, submanifold=True, norm=norm)["features"]

    expected = run(np.float32(matrices).reshape(3, 3, 10, 5)).numpy()
    with raw_ops.replaced_by(STOCK_FORMS if form == "portable" else raw_ops.source()):
        actual = run(kernel).numpy()
    assert np.isnan(expected).any()
    assert np.isinf(expected).any()
    assert_equal(*(np.where(np.isfinite(x), 0, x) for x in (actual, expected)))


def test_a_huge_finite_value_is_clipped(rng):
    _, kernel = rounded(rng, 8, 3)
    grids = [tso.from_coords([[0, 0, 0]], np.full((1, 8), x, np.float32))[0] for x in (3e38, 9)]
    assert_equal(*(in_int8(grid, kernel) for grid in grids))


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
