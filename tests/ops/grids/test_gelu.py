"""The exact GELU, as an op and as the activation of our layers."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import published_reference as reference
from tests.helpers import (
    DTYPES,
    assert_close,
    assert_equal,
    check_second_derivatives,
    count_ops,
    grid_signature,
    normal,
    numbers,
    random_grid,
    with_gradients,
)
from tf_sparse_ops._ops.grids.gelu import gelu


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (5, 3), (16, 4), (700, 7)])
def test_values_and_gradients(rng, dtype, shape):
    x, upstream = normal(rng, shape, dtype) * 3, normal(rng, shape, dtype)
    output, [grad] = with_gradients(gelu, [x], upstream)
    values, slopes = reference.gelu(numbers(x))
    assert_close(output, values)
    assert_close(grad, slopes * numbers(upstream))


def test_small_results_keep_their_digits():
    x = np.r_[np.linspace(-12, 12, 4001), 10.0 ** np.arange(-30, 0)].astype(np.float32)
    error = np.abs(gelu(x) - reference.gelu(x)[0])
    # Rounding x^2 costs that many times float32's precision.
    assert np.all(error <= (5e-7 + 1e-7 * x**2) * np.abs(reference.gelu(x)[0]))


def test_huge_values_and_those_that_are_not_finite():
    x = tf.constant([3e38, -3e38, 1e6, -1e6, np.inf, -np.inf, np.nan])
    output, [grad] = with_gradients(gelu, [x], np.ones)
    assert_equal(output, np.float32([3e38, 0, 1e6, 0, np.inf, np.nan, np.nan]))  # As in Keras.
    assert_equal(grad[:4], [1, 0, 1, 0])


def test_a_value_has_the_same_bits_wherever_it_lies(rng):
    x = normal(rng, [70])
    for start in (1, 53, 69):
        assert_equal(gelu(x[start:]), gelu(x)[start:])


def test_second_derivatives(rng):
    check_second_derivatives(gelu, [rng.normal(0, 2, (4, 3))])


@pytest.mark.parametrize(
    "make",
    [
        lambda activation: tso.layers.Linear(4, activation=activation),
        lambda activation: tso.layers.BatchNormalization(activation=activation),
    ],
)
def test_layers_use_it_for_keras_gelu(rng, make):
    grid, layer, plain = random_grid(rng, (6, 6), 20, 4), make("gelu"), make(None)
    output = layer(grid)["features"]
    plain(grid)
    plain.set_weights(layer.get_weights())
    assert_close(output, keras.activations.gelu(plain(grid)["features"]))
    graph = tf.function(layer).get_concrete_function(grid_signature(4, 2, tf.float32)).graph
    assert count_ops(graph, "SparseOps>Gelu") == 1
