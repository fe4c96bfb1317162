"""What the published networks must survive. Each is traced as seldom as it can be."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, only_on_the_cpu, random_grid, slow_cases
from tests.layers.every_layer import PUBLISHED, disturbed, make_batch, make_model

L, M = tso.layers, tso.models
every_network = pytest.mark.parametrize("name", PUBLISHED)
every_network_slowly = pytest.mark.parametrize("name", slow_cases(*PUBLISHED))


def network_in(model):
    [network] = [layer for layer in model.layers if isinstance(layer, keras.Model)]
    return network


@only_on_the_cpu
@every_network_slowly
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_fit(name, policy):
    keras.config.set_dtype_policy(policy)
    model, (inputs, labels) = make_model(name), make_batch(name, 4, 40)
    inputs[0][:, -3:] = np.nan
    loss = tso.losses.LovaszSoftmax(True, crossentropy=1)
    model.compile(keras.optimizers.SGD(0.1, momentum=0.9), loss)
    model.optimizer.build(model.trainable_weights)
    weights = np.isfinite(inputs[0][..., 0]).astype(np.float32)
    history = model.fit(inputs, labels, sample_weight=weights, epochs=30, verbose=0).history
    assert history["loss"][-1] < 0.95 * history["loss"][0]
    assert network_in(model).layers[-1].compute_dtype == keras.DTypePolicy(policy).compute_dtype


@pytest.mark.slow
@every_network
def test_a_saved_network_keeps_its_weights_and_what_is_frozen(name, tmp_path):
    model, (inputs, _) = disturbed(name), make_batch(name, 2, 30)
    network = network_in(model)
    for layer in network.encoder_layers():
        layer.trainable = False
    assert 0 < len(network.trainable_weights) < len(network.weights) / 2
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_equal(loaded(inputs), model(inputs))
    assert [w.trainable for w in loaded.weights] == [w.trainable for w in model.weights]

    path = tf.train.Checkpoint(network=network).write(tmp_path / "checkpoint")
    saved = sum(np.prod(shape) for key, shape in tf.train.list_variables(path) if "network" in key)
    assert saved >= network.count_params()


@only_on_the_cpu
@every_network_slowly
@pytest.mark.parametrize("export", [keras.Model.export, tso.export_portable])
def test_both_exports_serve_any_size(name, export, tmp_path):
    model = disturbed(name)
    export(model, tmp_path / "model", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "model")
    for size in [(1, 0), (1, 1), (3, 70)]:
        inputs, _ = make_batch(name, *size)
        inputs[0][1:2] = np.nan
        assert_close(loaded.serve(inputs), model(inputs), 1e-4)


@every_network
def test_levels_have_the_widths_that_their_symbolic_forms_say(name, rng):
    network = network_in(make_model(name))
    if isinstance(network, M.SPVCNN):
        symbolic, real = [keras.Input((None, 3)), keras.Input((None, 4))], make_batch(name, 1, 9)[0]
    else:
        symbolic, real = L.GridInput(4, 3), random_grid(rng, (24, 24, 24), 9, 4, tf.float32, 1)
    specs, levels = (network(x, return_levels=True)[1] for x in (symbolic, real))
    assert len(levels) > 3
    assert {key: grid["features"].shape[1] for key, grid in levels.items()} == {
        key: grid["features"].shape[1] for key, grid in specs.items()
    }


@pytest.mark.slow
@only_on_the_cpu
@pytest.mark.parametrize(
    ("make", "channels", "millions"),
    [(lambda: M.MinkUNet(19), 4, 21.7), (M.PointTransformerV3, 6, 46.2)],
)
def test_the_defaults_have_the_papers_numbers_of_weights(make, channels, millions):
    model = make()
    model(L.GridInput(channels, 3))
    assert round(sum(np.prod(w.shape) for w in model.trainable_weights) / 1e6, 1) == millions


@pytest.mark.slow
@only_on_the_cpu
@pytest.mark.parametrize(
    ("options", "count"), [({}, 12_712_932), ({"dec_depths": [2] * 4}, 15_988_716)], ids=["S", "S*"]
)
def test_litept_has_the_originals_number_of_weights(options, count):
    model = M.LitePT(**options)
    model(L.GridInput(6, 3))
    assert sum(np.prod(w.shape) for w in model.trainable_weights) == count


def test_padding_changes_nothing_in_spvcnn_even_in_training():
    model, ((points, features), _) = (
        M.SPVCNN(3, 0.25, width=0.125, dropout=0),
        make_batch("", 2, 30),
    )
    padded = [
        np.pad(x, [(0, 0), (7, 0), (0, 0)], constant_values=np.nan) for x in (points, features)
    ]
    assert_equal(model(padded, training=True)[:, 7:], model([points, features], training=True))


@pytest.mark.slow
def test_the_transformer_shuffles_only_in_training_and_by_its_seed(rng):
    grid = random_grid(rng, (8, 8, 8), 50, 4, tf.float32, 1)

    def outputs(training, **options):
        keras.utils.set_random_seed(0)
        model = M.PointTransformerV3(
            [1], [4], [2], [], [], [], patch_size=8, drop_path=0, **options
        )
        return [model(grid, training=training)["features"].numpy().tobytes() for _ in range(8)]

    assert len(set(outputs(False))) == len(set(outputs(True, shuffle_orders=False))) == 1
    assert len(set(outputs(True))) > 1
    assert outputs(True) == outputs(True) != outputs(True, seed=5)


def test_a_seed_repeats_stochastic_depth(rng):
    grid = random_grid(rng, (8, 8, 8), 50, 4, tf.float32, 1)
    nets = [M.LitePT([2], [6], [1], [], [], [], conv_levels=0, seed=seed) for seed in (1, 1, 9)]
    for net in nets:
        net(L.GridInput(4, 3))
        net.set_weights(nets[0].get_weights())
    first, same, other = (net(grid, training=True)["features"] for net in nets)
    assert_equal(same, first)
    assert np.abs(other - first).max() > 0.01


def test_levels_make_a_model_after_a_plain_call(rng, tmp_path):
    net, start = M.UNet([4, 4], blocks=1), L.GridInput(4, 3)
    plain = keras.Model(start, net(start))
    pyramid = keras.Model(start, net(start, return_levels=True)[1])
    pyramid.save(tmp_path / "pyramid.keras")
    grid = random_grid(rng, (8, 8, 8), 50, 4, tf.float32, 1)
    for model in (pyramid, keras.saving.load_model(tmp_path / "pyramid.keras")):
        assert_equal(model(grid)["decoder_0"]["features"], plain(grid)["features"])


def test_a_litept_that_only_convolves_has_a_receptive_field():
    net = M.LitePT([1], [4], [1], [], [], [], conv_levels=1)
    net(L.GridInput(4, 3))
    assert_equal(tso.receptive_field(net), [3, 3, 3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: M.MinkUNet(3, width=0.01), "`width` must be at least 1/32"),
        (lambda: M.VoxelBackbone8x((40, 1600, 20)), "height of at least 24"),
        (lambda: M.PointTransformerV3([2, 2]), "`enc_channels` must list 2 values"),
        (lambda: M.PointTransformerV3(enc_heads=[3] * 5), "heads must divide its 32 channels"),
        (lambda: M.LitePT(conv_levels=6), "at most the 5 levels"),
        (lambda: M.LitePT(depth=12), "`depth` must be None or list 5 values"),
        (lambda: M.LitePT(enc_heads=[5] * 5), "heads must divide its 252 channels"),
        (
            lambda: M.LitePT([1], [16], [1], [], [], [], conv_levels=0)(L.GridInput(4, 3)),
            "multiple of 6, but is 16",
        ),
        (lambda: M.SPVCNN(3, 0.1)(keras.Input((None, 3))), r"\[points, features\]"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
