"""Reaching inside a network: its levels' outputs, its encoder, and the gradients there."""

import keras
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, count_ops, random_grid

L = tso.layers

# How to make each, the block that ends each level, and the layers after the encoder.
NETWORKS = {
    "unet": (
        lambda: tso.models.UNet([3, 4], blocks=1),
        {"encoder_0": "encoder_0_0", "encoder_1": "encoder_1_0", "decoder_0": "decoder_0_0"},
        {"up_0", "join_0", "decoder_0_0"},
    ),
    "resnet": (
        lambda: tso.models.ResNet(2, [3, 4], blocks=1),
        {"level_0": "level_0_0", "level_1": "level_1_0"},
        {"pool", "head"},
    ),
    "second": (
        lambda: tso.models.SecondBackbone(8, [3, 4], blocks=[2, 1], filters=2),
        {"level_0": "level_0_1", "level_1": "level_1_0"},
        {"squash", "to_dense", "fold_height"},
    ),
}
every_network = pytest.mark.parametrize("name", NETWORKS)


def outputs_of(layer, monkeypatch):
    """A list that collects them."""
    seen, call = [], layer.call

    def recording(*args, **kwargs):
        seen.append(call(*args, **kwargs))
        return seen[-1]

    monkeypatch.setattr(layer, "call", recording)
    return seen


@every_network
def test_levels_are_their_last_blocks_outputs_in_a_model_that_saves(
    rng, name, monkeypatch, tmp_path
):
    make, last_blocks, _ = NETWORKS[name]
    network, start, grid = make(), L.GridInput(2, 3), random_grid(rng, (8, 8, 8), 60, 2)
    output, levels = network(start, return_levels=True)
    keras.Model(start, {"output": output, **levels}).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")(grid)

    seen = {key: outputs_of(network.get_layer(b), monkeypatch) for key, b in last_blocks.items()}
    expected = {"output": network(grid), **{key: grids[0] for key, grids in seen.items()}}
    tf.nest.map_structure(assert_equal, loaded, expected)
    for key, level in levels.items():
        assert level["features"].shape == (None, expected[key]["features"].shape[1])


@every_network
def test_the_encoder_can_be_frozen(name):
    make, _, after_encoder = NETWORKS[name]
    network = make()
    for layer in network.encoder_layers():
        layer.trainable = False
    assert {layer.name for layer in network.layers if layer.trainable} == after_encoder


def eager_and_traced(function, grid):
    return function(grid), tf.function(function, autograph=False)(grid)


def test_the_gradient_at_a_level(rng):
    network, grid = NETWORKS["resnet"][0](), random_grid(rng, (8, 8), 40, 2)
    network(grid)

    def gradient(grid):
        with tf.GradientTape() as tape:
            logits, levels = network(grid, return_levels=True)
        return tape.gradient(logits, levels["level_0"]["features"])

    assert_close(*eager_and_traced(gradient, grid))


@pytest.mark.parametrize("own_norm", [False, True])
def test_the_gradient_between_two_layers_that_are_called_by_hand(rng, own_norm):
    network, grid = NETWORKS["resnet"][0](), random_grid(rng, (8, 8), 40, 2)
    network(grid)
    norm = L.BatchNormalization() if own_norm else network.stem.norm

    def gradient(grid):
        with tf.GradientTape() as tape:
            convolved = network.stem.conv(grid)
            output = norm(convolved)["features"]
        return tape.gradient(output, convolved["features"])

    assert_equal(*eager_and_traced(gradient, grid))


def test_a_graph_at_inference_has_only_fused_convolutions(rng):
    network, grid = NETWORKS["unet"][0](), random_grid(rng, (8, 8), 40, 2)
    expected = network(grid)
    traced = tf.function(network).get_concrete_function(grid)
    assert count_ops(traced.graph, "SparseOps>SparseConvBatchNorm") == 5
    assert count_ops(traced.graph, "SparseOps>SparseConv") == 0
    tf.nest.map_structure(assert_equal, traced(grid), expected)
