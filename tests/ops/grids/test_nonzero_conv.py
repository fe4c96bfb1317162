"""On a CPU, a wide convolution skips its input's zeros if there are many. No bit may show that."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close

ROWS = 1500  # Fewer than 1,025 would always take the dense path.


def convolved(features, kernel, bias):
    """Each of `features` is a sample, whose sites lie in a line."""
    coords = [[b, row] for b, sample in enumerate(features) for row in range(len(sample))]
    with tf.device("/CPU:0"):
        grid, _ = tso.from_coords(coords, np.concatenate(features))
        return tso.submanifold_conv(grid, kernel, bias=bias)["features"].numpy()


def on_both_paths(features, kernel, bias=None):
    """A second sample without zeros leaves too few of them to skip."""
    skipping = convolved([features], kernel, bias)
    filler = np.ones((3 * ROWS, features.shape[1]), features.dtype)
    results = (
        convolved([features, filler], kernel, bias)[:ROWS],
        convolved([features[:50]], kernel, bias)[:40],
    )
    for dense in results:
        is_nan = np.isnan(dense)
        np.testing.assert_array_equal(is_nan, np.isnan(skipping[: len(dense)]))
        assert dense[~is_nan].tobytes() == skipping[: len(dense)][~is_nan].tobytes()
    return skipping


def operands(rng, inputs=64, outputs=64, dtype="float32"):
    features = np.maximum(rng.standard_normal((ROWS, inputs)) - 0.7, 0)  # Three quarters are zero.
    features[7], features[8] = 0, 1
    return features.astype(dtype), rng.standard_normal((9, inputs, outputs)).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("inputs", "outputs"), [(64, 64), (65, 70), (96, 160), (200, 275)])
def test_both_paths_give_the_same_right_bits(rng, inputs, outputs, dtype):
    features, kernel = operands(rng, inputs, outputs, dtype)
    bias = rng.standard_normal(outputs).astype(dtype)
    padded = np.pad(np.float64(features), [(4, 4), (0, 0)])
    expected = sum(padded[tap : tap + ROWS] @ matrix for tap, matrix in enumerate(kernel)) + bias
    assert_close(tf.constant(on_both_paths(features, kernel, bias)), expected)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_spoils_its_products_with_zero(rng, value):
    features, kernel = operands(rng)
    features[:, 63], kernel[4, 63, 5] = 0, value
    is_nan = np.isnan(on_both_paths(features, kernel))
    np.testing.assert_array_equal(is_nan, np.tile(np.arange(64) == 5, (ROWS, 1)))


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_an_input_that_is_not_finite_is_not_skipped(rng, value):
    features, kernel = operands(rng, inputs=70)
    features[20, 3] = features[30, 69] = value
    is_spoilt = ~np.isfinite(on_both_paths(features, kernel)).any(1)
    assert np.flatnonzero(is_spoilt).tolist() == [*range(16, 25), *range(26, 35)]


def test_a_sum_that_underflows_has_one_sign():
    """The first product is flushed to -0. Only the dense path then adds the products with +0."""
    features, kernel = np.zeros((ROWS, 64), np.float32), np.full((9, 64, 64), 1e-30, np.float32)
    features[:, 0] = -1e-30
    assert not on_both_paths(features, kernel, np.full(64, -0.0, np.float32)).any()
