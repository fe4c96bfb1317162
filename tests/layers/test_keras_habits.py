"""Keras's rematerialization, and its other backends."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close

L = tso.layers


def small_model(scope):
    keras.utils.set_random_seed(0)
    points, features = keras.Input((None, 2)), keras.Input((None, 4))
    with keras.RematScope(**scope):
        grid, site = L.Voxelize(0.5, bounds=(0, 4))(points, L.MaskPadding()(points, features))
        x = L.SubmanifoldConv(4, 3, activation="tanh", name="conv")(grid)
        x = L.GroupNormalization(2)(tso.models.UNet([4, 4], blocks=1)(x))
        context = L.Broadcast()(L.GlobalPool()(x), x)
        x = L.Add()([x, L.Unpool(2)(L.RandomizedStrideMaxPool(2, seed=1)(x), target=x), context])
        x = L.Pointwise(keras.layers.Dense(1))(L.Concat()([x, grid]))
        return keras.Model([points, features], L.ToPoints()(x, site))


def trained(model):
    rng = np.random.default_rng(0)
    inputs = [rng.uniform(0, 4, (4, 30, 2)), rng.standard_normal((4, 30, 4))]
    model.compile(keras.optimizers.SGD(0.05), "mse", run_eagerly=True)
    model.fit(inputs, inputs[1][..., :1], batch_size=2, shuffle=False, verbose=0)
    return tf.concat([tf.reshape(weight, [-1]) for weight in model.trainable_weights], 0)


@pytest.fixture(scope="module")
def expected():
    keras.config.set_dtype_policy("float32")
    return trained(small_model({"mode": None}))


@pytest.mark.parametrize(
    "scope",
    [
        {"mode": "larger_than", "output_size_threshold": 1},
        {"mode": "full"},
        {"mode": "activations"},
        {"mode": "list_of_layers", "layer_names": ["conv"]},
    ],
    ids=lambda scope: scope["mode"],
)
def test_rematerialization_trains_to_the_same_weights(scope, expected):
    assert_close(trained(small_model(scope)), expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: L.Voxelize(1),
        lambda: L.SubmanifoldConv(1, 1),
        lambda: L.BatchNormalization(),
        lambda: L.BboxOverlaps(),
        lambda: L.GridInput(1, 1),
        lambda: tso.models.UNet(),
    ],
)
def test_another_backend_is_named_with_the_cure(make, monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(RuntimeError, match=r"'jax'.*KERAS_BACKEND=tensorflow"):
        make()
