"""What is particular to each layer."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    BAD_INPUT,
    assert_close,
    assert_equal,
    grid_at,
    grid_signature,
    numbers,
    random_grid,
    with_gradients,
)

L = tso.layers


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
def test_map_coordinates_pass_through_a_model_unrounded(rng, policy):
    keras.config.set_dtype_policy(policy)
    inputs = keras.Input((None, 3), dtype="float64")
    grid, site = L.Voxelize(0.05)(inputs)
    model = keras.Model(inputs, [L.SubmanifoldConv(2, 3)(grid), site])
    points = rng.uniform(0, 3, (1, 500, 3)) + np.array([512000, 5400000, 100])
    for grid, site in (
        model(points),
        model.predict(tf.data.Dataset.from_tensors(points), verbose=0),
    ):
        assert_equal(np.asarray(grid["coords"])[site][..., 1:], np.floor(points / 0.05))
    assert model(points)[0]["features"].dtype == keras.config.dtype_policy().compute_dtype


def test_a_model_that_rounds_its_points_is_told_so():
    class Careless(keras.Model):
        def __init__(self):
            super().__init__(dtype="mixed_float16")
            self.voxelize = L.Voxelize(0.05)

        def build(self, input_shape):
            self.voxelize.build(input_shape)

        def call(self, points):
            return self.voxelize(points)

    with pytest.raises(TypeError, match="autocast=False"):
        Careless()(np.zeros((1, 5, 3)))


@pytest.mark.parametrize("integers", [False, True])
def test_masks_drop_points(integers):
    layer = L.FromCoords() if integers else L.Voxelize(1.0)
    points, features = np.array([[[0], [1], [2], [3]]]), np.float32([[[1], [0], [1], [1]]])
    inputs = [
        keras.Input((None, 1), dtype="int64"),
        keras.Input((None, 1)),
        keras.Input((None,), dtype="bool"),
    ]
    masked = keras.layers.Masking()(inputs[1])
    sites = [
        layer(*inputs[:2], mask=inputs[2])[1],
        layer(inputs[0], masked)[1],
        layer(inputs[0], masked, mask=inputs[2])[1],
    ]
    outputs = keras.Model(inputs, sites)([points, features, np.array([[True, True, True, False]])])
    assert_equal(np.vstack(outputs), [[0, 1, 2, -1], [0, -1, 1, 2], [0, -1, 1, -1]])


def test_a_keras_mask_on_the_points_alone():
    _, site = L.Voxelize(1.0)(keras.layers.Masking(-1.0)(np.float32([[[2], [-1], [0]]])))
    assert_equal(site, [[1, -1, 0]])


def test_ragged_batches():
    points = tf.RaggedTensor.from_row_lengths([[0.5], [0.6], [3.0]], [2, 0, 1])
    grid, site = L.Voxelize(1.0, reduce="sum")(points)
    assert L.ToPoints()(grid, site).to_list() == [[[2], [2]], [], [[1]]]


def test_a_model_from_grid_input_trains_saves_and_exports(rng, tmp_path):
    inputs = L.GridInput(2, 3)
    body = keras.Sequential([L.SubmanifoldConv(8, 3), L.BatchNormalization(activation="relu")])
    model = keras.Model(inputs, L.SubmanifoldConv(2, 1)(body(inputs))["features"])
    grids = [random_grid(rng, (6, 6, 6), count, 2) for count in (30, 50, 70)]
    dataset = tf.data.Dataset.from_generator(lambda: grids, output_signature=grid_signature(2, 3))
    dataset = dataset.map(lambda grid: (grid, grid["features"])).apply(
        tf.data.experimental.assert_cardinality(3)
    )
    model.compile(keras.optimizers.Adam(0.02), "mse")
    before = model.evaluate(dataset, verbose=0)
    model.fit(dataset, epochs=10, verbose=0, shuffle=False)
    assert model.evaluate(dataset, verbose=0) < before / 2
    assert_close(model.predict(dataset, verbose=0), np.vstack([model(grid) for grid in grids]))

    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "exported", verbose=False)
    exported = tf.saved_model.load(tmp_path / "exported")
    for loaded in (keras.saving.load_model(tmp_path / "model.keras"), exported.serve):
        assert_close(loaded(grids[1]), model(grids[1]))


@pytest.mark.parametrize(
    ("ours", "stock"),
    [(L.SparseConv, keras.layers.Conv2D), (L.SparseConvTranspose, keras.layers.Conv2DTranspose)],
)
def test_convolutions_take_the_weights_of_dense_layers(rng, ours, stock):
    grid = random_grid(rng, (9, 8), 30, 3)
    settings = {"strides": 2, "padding": "same", "activation": "tanh", "bias_initializer": "ones"}
    ours, stock = ours(5, (3, 2), **settings), stock(5, (3, 2), **settings)
    expected = stock(tf.scatter_nd(grid["coords"], grid["features"], [2, 9, 8, 3]))
    ours(grid)
    ours.set_weights(stock.get_weights())
    output = ours(grid)
    assert_close(output["features"], tf.gather_nd(expected, output["coords"]))


@pytest.mark.parametrize("activation", [None, "relu", "leaky_relu", "swish"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"center": False, "momentum": 0.5}, {"scale": False}, {"trainable": False}],
    ids=str,
)
def test_batch_norm_follows_keras(rng, activation, settings):
    ours, stock = (
        L.BatchNormalization(activation=activation, **settings),
        keras.layers.BatchNormalization(**settings),
    )
    stock.build((None, 5))
    ours(random_grid(rng, (9, 9), 9, 5))
    stock.set_weights([rng.uniform(0.5, 2, 5) for _ in stock.weights])
    ours.set_weights(stock.get_weights())
    assert [w.name for w in ours.weights] == [w.name for w in stock.weights]
    for training in (True, True, False):
        grid = random_grid(rng, (9, 9), 90, 5)
        expected = keras.activations.get(activation)(stock(grid["features"], training=training))
        assert_close(ours(grid, training=training)["features"], expected)
        assert_close(np.stack(ours.get_weights()), np.stack(stock.get_weights()))


def test_an_empty_batch_leaves_the_statistics_and_gives_zero_gradients(rng):
    model = keras.Sequential([L.SubmanifoldConv(128, 3), L.BatchNormalization()])
    model(random_grid(rng, (5, 5, 5), 40, 64), training=True)
    before = model.get_weights()
    empty, _ = tso.voxelize(np.full((9, 3), 7.0), np.ones((9, 64), np.float32), 0.1, bounds=(0, 1))
    with tf.GradientTape() as tape:
        output = model(empty, training=True)["features"]
    assert output.shape == (0, 128)
    assert not any(numbers(grad).any() for grad in tape.gradient(output, model.trainable_weights))
    tf.nest.map_structure(assert_equal, model.get_weights(), before)


def test_equal_sites_from_different_sources_join():
    a, b = grid_at([[0], [1]], [1, 2]), grid_at([[1], [0]], [20, 10])
    assert_equal(L.Add()([a, b, a])["features"], [[12], [24]])
    output, grads = with_gradients(
        lambda x, y: L.Concat()([{**a, "features": x}, {**b, "features": y}]),
        [a["features"], b["features"]],
        [[1, 2], [3, 4]],
    )
    assert_equal(output["features"], [[1, 10], [2, 20]])
    assert_equal(grads, [[[1], [3]], [[2], [4]]])


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    ("positions", "extent", "message"),
    [
        ([[0], [2]], None, r"same sites.*row 1 is position \(1\).*position \(2\)"),
        ([[0]], None, "same sites.*2 rows in one and 1"),
        ([[0], [1]], [5], r"same `shape`.*\(1, -1\) and \(1, 5\)"),
    ],
)
def test_rows_are_never_paired_by_number(traced, positions, extent, message):
    join = L.Concat()
    signature = [[grid_signature(1, 1)] * 2]
    function = tf.function(lambda x: join(x)["features"], signature) if traced else join
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        function([grid_at([[0], [1]]), grid_at(positions, extent=extent)])


def test_pointwise_passes_training_on_and_keeps_the_inner_dtype(rng):
    keras.config.set_dtype_policy("mixed_float16")
    layer = L.Pointwise(keras.layers.Dropout(0.5, dtype="float32"))
    grid = random_grid(rng, (9, 9), 90, 4)
    assert_equal(layer(grid)["features"], grid["features"])
    assert np.any(layer(grid, training=True)["features"] == 0)
    assert layer(L.GridInput(4, 2))["features"].dtype == "float32"


def test_a_layer_may_serve_points_and_sites(tmp_path):
    points, dense = keras.Input((None, 3)), keras.layers.Dense(3)
    grid, site = L.Voxelize(1.0)(points, dense(points))
    model = keras.Model(points, L.ToPoints()(L.Pointwise(dense, trainable=False)(grid), site))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_equal(loaded(np.ones((1, 2, 3))), model(np.ones((1, 2, 3))))
    assert not loaded.trainable_weights


def reused_on_more_channels():
    layer = L.SubmanifoldConv(4, 3)
    return layer(L.GridInput(2, 3)), layer(L.GridInput(4, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: L.SparseConv(0, 3), "`filters` must be at least 1, but is 0"),
        (lambda: L.SparseConv(4, 3, padding="causal"), "`padding`.*'causal'"),
        (lambda: L.SparseConv(4, 3, groups=3), "`groups`.*4 `filters`.*3"),
        (lambda: L.SparseConv(4, 3, groups=2)(L.GridInput(3, 2)), "`groups`.*3 channels.*2"),
        (lambda: L.SparseConv(4, (3, 3))(L.GridInput(3, 3)), r"`kernel_size`.*3 values.*\(3, 3\)"),
        (lambda: L.SparseConv(4, 3)(keras.Input((5, 3))), "must be a grid"),
        (lambda: L.SparseConv(4, 3)(tso.from_coords([[0, 0]], None)), "must be a grid"),
        (lambda: L.SubmanifoldConv(4, 3, strides=2), "no `strides`"),
        (lambda: L.SubmanifoldConv(4, 3, activity_regularizer="l2"), "`activity_regularizer`"),
        (reused_on_more_channels, "built for `features` with 2 channels, but got 4"),
        (lambda: L.BatchNormalization(axis=0), "`axis`.*0"),
        (lambda: L.Voxelize(-1), "`voxel_size`.*-1"),
        (lambda: L.Voxelize(1, bounds=(1, 0)), r"`bounds`.*\(1, 0\)"),
        (lambda: L.Voxelize(1)(keras.Input((3,))), r"batch.*\(None, 3\)"),
        (lambda: L.Voxelize(1)(np.zeros((50, 3))), r"batch.*\(50, 3\)"),
        (lambda: L.FromCoords()(np.zeros((50, 4), int)), r"batch.*\(50, 4\)"),
        (lambda: L.Add()([L.GridInput(1, 2), L.GridInput(4, 2)]), r"channel counts.*\[1, 4\]"),
        (lambda: L.Concat(0)([L.GridInput(1, 2)] * 2), "`axis` is 0"),
        (lambda: L.Concat()(L.GridInput(1, 2)), "list of inputs"),
        (lambda: L.Pointwise(tf.nn.relu), "`layer` must be a Keras layer"),
        (lambda: L.GridInput(4, 7), "`ndim`.*7"),
        (lambda: tso.models.UNet([8, 8], blocks=[1]), "`blocks`.*2 levels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()
