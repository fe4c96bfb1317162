import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    assert_close,
    assert_equal,
    check_gradients,
    grid_at,
    numbers,
    random_grid,
    with_gradients,
)

L = tso.layers


def disturbed(layer, grid, rng):
    layer(grid)
    layer.set_weights([rng.uniform(0.5, 2, weight.shape) for weight in layer.weights])
    return layer


def by_definition(grid, groups, gamma=1, beta=0):
    features, samples = numbers(grid["features"]), grid["coords"].numpy()[:, 0]
    output = np.empty_like(features)
    for sample in np.unique(samples):
        rows = samples == sample
        grouped = features[rows].reshape(rows.sum(), groups, -1)
        mean, variance = grouped.mean((0, 2), keepdims=True), grouped.var((0, 2), keepdims=True)
        output[rows] = ((grouped - mean) / np.sqrt(variance + 1e-3)).reshape(rows.sum(), -1)
    return output * gamma + beta


def test_instance_norm_of_two_sites():
    output = L.GroupNormalization(-1)(grid_at([[0], [1]], [1, 3]))["features"]
    np.testing.assert_allclose(output, [[-0.9995], [0.9995]], atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64", "mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("groups", [1, 2, -1])
def test_each_sample_is_normalised_alone(rng, groups, dtype):
    layer = L.GroupNormalization(groups, dtype=dtype)
    grid = random_grid(rng, (30, 30), 900, 6, layer.compute_dtype, batch=3)
    grid["shape"] = tf.constant([5, 30, 30])  # The last two samples are empty.
    output = disturbed(layer, grid, rng)(grid)["features"]
    assert output.dtype == layer.compute_dtype
    assert_close(output, by_definition(grid, 6 if groups == -1 else groups, *layer.get_weights()))
    first = grid["coords"][:, 0] == 0
    assert_equal(layer(tso.prune(grid, first), training=True)["features"], output[first])


def test_it_is_keras_layer_on_a_dense_grid(rng):
    dense = np.float32(rng.normal(3, 2, (2, 5, 4, 6)))
    grid = tso.from_dense(dense)
    ours, stock = disturbed(L.GroupNormalization(3), grid, rng), keras.layers.GroupNormalization(3)
    stock(dense)
    stock.set_weights(ours.get_weights())
    assert_close(tso.to_dense(ours(grid)), stock(dense))


def test_a_large_mean_does_not_spoil_the_variance(rng):
    grid = random_grid(rng, (99, 99), 5000, 2)
    grid["features"] += 1e3
    output = L.GroupNormalization(-1, center=False, scale=False)(grid)["features"]
    assert_close(output, by_definition(grid, 2), 1e-4)  # The mean itself is a float32.


def test_gradients(rng):
    grid = random_grid(rng, (5, 5), 20, 4, "float64")
    layer = disturbed(L.GroupNormalization(2, dtype="float64"), grid, rng)

    def normalize(features, *weights):
        return layer.stateless_call(weights, [], {**grid, "features": features})[0]["features"]

    check_gradients(normalize, [grid["features"], *layer.get_weights()])


def test_no_sites(rng):
    grid, layer = random_grid(rng, (5, 5), 0, 4), L.GroupNormalization(2)
    output, [grad] = with_gradients(
        lambda features: layer({**grid, "features": features}), [grid["features"]], np.ones
    )
    assert output["features"].shape == grad.shape == (0, 4)


def test_bad_arguments_are_named(rng):
    with pytest.raises(ValueError, match="`groups`"):
        L.GroupNormalization(0)
    with pytest.raises(ValueError, match="`axis`"):
        L.GroupNormalization(2, axis=0)
    with pytest.raises(ValueError, match=r"groups \(2\).*channels \(3\)"):
        L.GroupNormalization(2)(L.GridInput(3, 2))
    layer = L.GroupNormalization(1)
    layer(L.GridInput(1, 2))
    with pytest.raises(ValueError, match="built for `features` with 1 channels"):
        layer(random_grid(rng, (5, 5), 9, 4))


def test_it_takes_pytorch_weights():
    layer = L.GroupNormalization(1)
    layer(L.GridInput(2, 3))
    state = {"weight": np.array([1, 2]), "bias": np.array([3, 4])}
    tso.load_state_dict(layer, state, "spconv", epsilon=1e-5)
    assert_equal(layer.get_weights(), [[1, 2], [3, 4]])


class MakesItsNormLate(keras.Layer):
    def build(self, shape):
        self.norms = [keras.layers.GroupNormalization(1)]

    def call(self, features):
        return self.norms[0](features)


@pytest.mark.parametrize(
    "make",
    [
        lambda: keras.layers.GroupNormalization(-1),
        lambda: keras.Sequential([keras.layers.Dense(2), keras.layers.GroupNormalization(2)]),
        MakesItsNormLate,
    ],
    ids=["bare", "sequential", "made in build"],
)
def test_keras_layer_inside_pointwise_points_to_ours(make):
    with pytest.raises(ValueError, match=r"use `tso\.layers\.GroupNormalization`"):
        L.Pointwise(make())(grid_at([[0], [1]], [1, 3]))


def test_a_stored_model_with_keras_layer_inside_pointwise_still_opens():
    norm = keras.saving.serialize_keras_object(keras.layers.GroupNormalization(1))
    output = L.Pointwise.from_config({"layer": norm})({**grid_at([[0]]), "features": tf.eye(1, 2)})
    assert_close(output["features"], np.array([[0.5, -0.5]]) / np.sqrt(0.25 + 1e-3))
