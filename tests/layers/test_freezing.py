"""Every `trainable` flag survives saving and copying, and with it the optimizer's state."""

import copy

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal, random_grid

L = tso.layers


def in_a_model(network):
    inputs = L.GridInput(2, 3)
    return keras.Model(inputs, network(inputs))


def flags(model):
    """By Keras's own walk over the layers, which shares nothing with ours."""
    layers = [layer.trainable for layer in model._flatten_layers() if layer.weights]
    return layers, [weight.trainable for weight in model.weights]


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


def test_frozen_parts_stay_frozen(tmp_path):
    assert not in_a_model(tso.models.UNet([4, 4], residual=True, trainable=False)).trainable_weights
    unet = tso.models.UNet([4, 4], blocks=1)
    model = in_a_model(unet)
    for frozen, left in ((unet.get_layer("encoder_0_0"), 12), (unet, 0)):
        frozen.trainable = False
        model.save(tmp_path / "model.keras")
        for twin in (
            keras.saving.load_model(tmp_path / "model.keras"),
            keras.models.clone_model(model),
        ):
            assert len(twin.trainable_weights) == left


def one_norm():
    model = in_a_model(unet := tso.models.UNet([2, 2], blocks=1))
    unet.encoder_0_0.norm.trainable = False
    return model


def frozen_block_with_a_live_norm():
    model = in_a_model(unet := tso.models.UNet([2, 2], blocks=1))
    unet.down_1.trainable = False
    unet.down_1.norm.trainable = True
    return model


def shortcuts():
    model = in_a_model(resnet := tso.models.ResNet(2, [3], blocks=1))
    resnet.level_0_0.first.conv.trainable = False
    unet = tso.models.UNet([3], blocks=1, residual=True)
    model = keras.Model(model.input, [model.output, unet(model.input)])
    unet.encoder_0_0.shortcut.trainable = False
    unet.encoder_0_0.shortcut.norm.trainable = True
    return model


def frozen_network_with_a_live_block():
    model = in_a_model(backbone := tso.models.SecondBackbone(8, [2, 2], blocks=1, filters=2))
    backbone.trainable = False
    backbone.squash.conv.trainable = True
    return model


def frozen_wrapper_with_a_live_layer():
    inner = keras.Sequential([keras.layers.Dense(2), keras.layers.Dense(2)])
    model = in_a_model(wrapper := L.Pointwise(inner))
    wrapper.trainable = False
    inner.layers[1].trainable = True
    return model


@pytest.mark.parametrize(
    "make",
    [
        one_norm,
        frozen_block_with_a_live_norm,
        shortcuts,
        frozen_network_with_a_live_block,
        frozen_wrapper_with_a_live_layer,
    ],
    ids=lambda make: make.__name__,
)
def test_every_flag_and_the_optimizer_survive(make, tmp_path):
    model = make()
    assert set(flags(model)[0]) == {False, True}
    model.compile(keras.optimizers.Adam(), "mse")
    weights = model.trainable_variables
    model.optimizer.apply([tf.ones_like(weight) for weight in weights], weights)
    assert flags(keras.models.clone_model(model)) == flags(model)
    for twin in (reloaded(model, tmp_path), copy.deepcopy(model)):
        assert flags(twin) == flags(model)
        for actual, saved in zip(twin.optimizer.variables, model.optimizer.variables, strict=True):
            assert_equal(actual.numpy(), saved.numpy())


def residual_unet(rng):
    unet = tso.models.UNet([3], blocks=1, residual=True)
    grid = random_grid(rng, (4, 4), 9, 2)
    unet(grid)
    return unet, grid


def test_a_network_by_itself_and_through_an_unbuilt_copy(rng, tmp_path):
    unet, grid = residual_unet(rng)
    unet.encoder_0_0.shortcut.conv.trainable = False
    assert flags(reloaded(unet, tmp_path)) == flags(unet)
    twin = keras.models.clone_model(keras.models.clone_model(unet))
    twin(grid)
    assert flags(twin) == flags(unet)


def test_freezing_an_unbuilt_copy_outranks_its_saved_flags(rng):
    unet, grid = residual_unet(rng)
    unet.encoder_0_0.trainable = False
    unet.encoder_0_0.shortcut.norm.trainable = True
    twin = tso.models.UNet.from_config(unet.get_config())
    twin.trainable = False
    twin(grid)
    assert not np.any(flags(twin)[0])


def test_the_config_of_earlier_releases():
    config = {"channels": [2, 2], "blocks": 1, "frozen_layers": ["down_1"]}
    unet = tso.models.UNet.from_config(config)
    in_a_model(unet)
    assert [layer.name for layer in unet.layers if not layer.trainable] == ["down_1"]
    assert not unet.down_1.norm.trainable
    assert len(unet.trainable_weights) == 12


def test_a_config_names_each_flag_once():
    unet = tso.models.UNet([2, 2], blocks=1)
    unet.down_1.norm.trainable = False
    assert unet.get_config()["trainable_parts"] == {"down_1/norm": False}


@keras.saving.register_keras_serializable("tests")
class KnownToItsPart(keras.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.dense = keras.layers.Dense(1, kernel_initializer="ones")
        notes = {"owner": self}
        notes["notes"] = notes
        # This is the usual way to keep Keras from taking a reference for a part.
        object.__setattr__(self.dense, "notes", notes)

    def call(self, features):
        return self.dense(features)


def test_a_part_that_refers_back_to_its_owner(rng):
    wrapper, grid = L.Pointwise(KnownToItsPart(), trainable=False), random_grid(rng, (4, 4), 9, 1)
    twin = L.Pointwise.from_config(wrapper.get_config())
    assert_equal(twin(grid)["features"], grid["features"])
    assert len(twin.non_trainable_weights) == 2
