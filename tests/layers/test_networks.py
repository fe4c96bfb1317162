"""Whole tasks, which show that the pieces compose."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, only_on_the_cpu, random_grid

L = tso.layers


@pytest.mark.slow
@only_on_the_cpu
def test_a_second_backbone_feeds_a_dense_detection_head(rng):
    """The head learns to mark the map cell under a pole."""
    points = keras.Input((None, 3))
    grid, _ = L.Voxelize(0.25, bounds=(0, (8, 6, 3)))(points)
    image = tso.models.SecondBackbone((32, 24, 12), [4, 8, 8], blocks=1, filters=8)(grid)
    assert image.shape == (None, 8, 6, 8)
    model = keras.Model(points, keras.layers.Flatten()(keras.layers.Conv2D(1, 1)(image)))

    cells = rng.integers(0, (8, 6), (32, 2))
    clouds = rng.uniform(0, (8, 6, 0.2), (32, 200, 3))
    clouds[:, :40] = np.pad(cells, [(0, 0), (0, 1)])[:, None] + rng.uniform(
        0, (0.3, 0.3, 3), (40, 3)
    )
    model.compile(keras.optimizers.Adam(0.02), keras.losses.SparseCategoricalCrossentropy(True))
    model.fit(clouds, cells @ (6, 1), batch_size=8, epochs=20, verbose=0)
    assert np.mean(model.predict(clouds, verbose=0).argmax(1) == cells @ (6, 1)) > 0.9


def test_a_second_backbone_is_the_same_on_an_unbounded_grid(rng):
    grid, backbone = (
        random_grid(rng, (9, 8, 7), 99, 2),
        tso.models.SecondBackbone((9, 8, 7), [2, 3]),
    )
    assert_equal(backbone({**grid, "shape": tf.constant([2, -1, -1, -1])}), backbone(grid))
    with pytest.raises(ValueError, match="3 cells high"):
        tso.models.SecondBackbone((64, 64, 16))


@pytest.mark.slow
@only_on_the_cpu
def test_a_resnet_tells_rods_from_plates(rng):
    labels = np.arange(48) % 2
    clouds = (
        rng.uniform(0, 1, (48, 80, 3)) * np.array([[1, 0.05, 0.05], [1, 1, 0.05]])[labels, None]
    )
    points = keras.Input((None, 3))
    model = keras.Model(points, tso.models.ResNet(2, [4, 8], blocks=1)(L.Voxelize(0.1)(points)[0]))
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(True))
    model.fit(clouds[:32], labels[:32], batch_size=8, epochs=20, verbose=0)
    assert_equal(model.predict(clouds[32:], verbose=0).argmax(1), labels[32:])


@pytest.mark.parametrize(
    "make",
    [
        lambda: tso.models.ResNet(3, [2, 4], blocks=1),
        lambda: tso.models.SecondBackbone(8, [2, 2], blocks=1, filters=2),
    ],
    ids=["resnet", "second"],
)
def test_a_network_saves_and_exports_by_itself(rng, make, tmp_path):
    network, grid = make(), random_grid(rng, (8, 8, 8), 60, 2, batch=3)
    network(random_grid(rng, (8, 8, 8), 9, 2))
    network.save(tmp_path / "network.keras")
    assert_equal(keras.saving.load_model(tmp_path / "network.keras")(grid), network(grid))
    network.export(tmp_path / "exported", verbose=False)
    exported = tf.saved_model.load(tmp_path / "exported")
    assert_close(exported.serve(grid), network(grid))


def test_a_decoder_learns_to_complete_a_shape():
    """From one corner of a ring, at a quarter of the resolution, it grows the whole ring."""
    x, y = np.mgrid[:16, :16] - 7.5
    ring = tso.from_dense(np.float32(abs(np.hypot(x, y) - 5) < 1)[None, ..., None])
    truths = [tso.coarsen(ring, 2), ring]
    seen = tso.max_pool(tso.prune(ring, ring["coords"][:, 1] < 6), 4)
    stages = [
        (
            L.SparseConvTranspose(16, size, 2, "same", activation="relu"),
            L.SubmanifoldConv(16, 3, activation="relu"),
            L.SubmanifoldConv(1, 1),
        )
        for size in (12, 2)
    ]

    def decode(training):
        grid, loss = seen, 0
        for (grow, mix, score), truth in zip(stages, truths, strict=True):
            grid = mix(grow(grid))
            logits, wanted = score(grid)["features"][:, 0], L.Match()(grid, truth) >= 0
            loss += keras.losses.binary_crossentropy(wanted, logits, from_logits=True)
            grid = L.Prune()(grid, (logits > 0) | (wanted & training))
        return grid, loss

    _, first_loss = decode(True)
    weights = [w for stage in stages for layer in stage for w in layer.trainable_weights]
    optimizer = keras.optimizers.Adam(0.02)

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            _, loss = decode(True)
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    assert [step() for _ in range(150)][-1] < first_loss / 20
    assert_equal(decode(False)[0]["coords"], ring["coords"])


@pytest.mark.parametrize(
    ("make", "regular"),
    [
        (lambda **k: L.RandomizedStrideMaxPool(2, **k), L.MaxPool(2)),
        (
            lambda **k: L.RandomizedStrideConv(1, 2, 2, kernel_initializer="ones", **k),
            L.SparseConv(1, 2, 2, kernel_initializer="ones"),
        ),
    ],
    ids=["pool", "conv"],
)
def test_randomized_layers_are_seeded_and_regular_at_inference(rng, make, regular):
    grid = random_grid(rng, (40, 40), 300, 1)
    tf.nest.map_structure(assert_equal, make()(grid), regular(grid))

    def draws(layer):
        step = tf.function(lambda: layer(grid, training=True)[1])
        return [np.concatenate(step()).tolist() for _ in range(2)]

    first, second = draws(make(seed=4, return_starts=True))
    assert first != second
    assert draws(make(seed=4, return_starts=True)) == [first, second]


@pytest.mark.parametrize(
    "layer",
    [
        L.MaxPool(2),
        L.AvgPool(2, divisor="window"),
        L.RandomizedStrideMaxPool(2),
        L.PermutohedralConv(3),
        L.GlobalPool("sum"),
        L.ToDense(6),
        L.Coarsen(3),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_a_layer_stacks_in_sequential_and_reloads(rng, layer, tmp_path):
    start, grid = L.GridInput(2, 2), random_grid(rng, (6, 6), 20, 2)
    model = keras.Model(start, keras.Sequential([L.SubmanifoldConv(2, 3), layer])(start))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    tf.nest.map_structure(assert_equal, loaded(grid), model(grid))
