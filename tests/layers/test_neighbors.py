"""The layers and the loss that are built on the searches among points."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import neighbors_reference as reference
from tests.helpers import BAD_INPUT, assert_close, assert_equal, check_gradients
from tests.helpers.inputs import padded, ragged

L = tso.layers
MAP_ORIGIN = np.array([500_000, 5_400_000, 100])


def edge_model(radius, scale=1.0):
    """Each point's result comes from its neighbours' neighbours."""
    points, features = keras.Input((None, 3), dtype="float64"), keras.Input((None, 2))
    indices, distances = L.KNN(4, radius=radius)(points * scale)
    x = keras.ops.max(L.GatherPoints()(features, indices), 2)
    x = keras.ops.sum(L.GatherPoints()(x, indices), 2)
    nearest = keras.ops.cast(keras.ops.minimum(distances, 9), "float32")
    return keras.Model([points, features], keras.ops.concatenate([x, nearest], -1))


def test_a_radius_gives_a_reach_and_exact_tiles(rng):
    model = edge_model(1.0, scale=2.0)
    assert_close(tso.receptive_field(model), [1, 1, 1])
    points = rng.integers(0, [40, 40, 3], (900, 3)) / 4 + MAP_ORIGIN  # Full of ties.
    points[::50] = np.nan
    features = rng.random((900, 2), np.float32)
    tiled = tso.predict_tiled(model, points, features, tile_size=2, verbose=False)
    assert_equal(tiled, model([points[None], features[None]])[0])


def test_without_a_radius_or_with_sampling_there_is_no_reach():
    with pytest.raises(ValueError, match="no `radius`"):
        tso.receptive_field(edge_model(None))
    points = keras.Input((None, 3), dtype="float64")
    centers, _ = L.SetAbstraction(4, 4, [4], radius=1)(points)
    with pytest.raises(ValueError, match="whole sample"):
        tso.receptive_field(keras.Model(points, L.KNN(1, radius=1)(centers, points)[1]))


@pytest.mark.parametrize("make", [lambda: L.KNN(2), lambda: L.FarthestPoints(2)])
def test_float32_at_map_coordinates_is_refused(rng, make):
    points = rng.random((2, 30, 3)) * 20
    points[1] = np.nan
    for dtype, origin in (("float64", MAP_ORIGIN), ("float32", 100)):
        start = keras.Input((None, 3), dtype=dtype)
        keras.Model(start, make()(start))(points + origin)
    with pytest.raises(BAD_INPUT, match="float64 from the start"):
        keras.Model(start, make()(start))(points + MAP_ORIGIN)


@pytest.mark.parametrize("as_batch", [padded, ragged])
@pytest.mark.parametrize("strays", [[[0, 0, 0]] * 300, [[-9999] * 3] * 3, [[1e30, 0, 0]]])
def test_strays_and_other_samples_do_not_hide_that_rounding(rng, as_batch, strays):
    points = rng.random((200, 3)) * 20
    clouds = [np.r_[points + origin, strays].astype(np.float32) for origin in (0, MAP_ORIGIN)]
    L.KNN(2)(as_batch(clouds[:1]))
    with pytest.raises(BAD_INPUT, match="float64 from the start"):
        L.KNN(2)(as_batch(clouds))


def test_a_query_is_judged_by_the_spacing_of_the_points(rng):
    points = rng.random((1, 200, 3)) * 20
    L.KNN(1)(points, np.float32([[[10, 0, 0], [10.00001, 0, 0]]]))
    with pytest.raises(BAD_INPUT, match="float64 from the start"):
        L.KNN(1)(points + MAP_ORIGIN, (points[:, :1] + MAP_ORIGIN).astype(np.float32))


def test_a_tile_with_only_a_close_pair_is_not_refused():
    start, points = keras.Input((None, 3)), np.float32([[0, 0, 0], [99, 0, 0], [99.0001, 0, 0]])
    model = keras.Model(start, L.KNN(2, radius=0.5)(start)[1])
    tiled = tso.predict_tiled(model, points, tile_size=10, verbose=False)
    assert_equal(tiled, model(points[None])[0])


@pytest.mark.parametrize("each_alone", [lambda layer: layer, keras.layers.TimeDistributed])
def test_dense_layers_on_the_steps_to_neighbours_are_tiled(rng, each_alone):
    start, points = keras.Input((None, 3)), rng.random((300, 3), np.float32) * [6, 2, 1]
    steps = L.GatherPoints()(start, L.KNN(6, radius=0.5)(start)[0]) - start[:, :, None]
    model = keras.Model(start, keras.ops.max(each_alone(keras.layers.Dense(4))(steps), 2))
    assert_close(tso.receptive_field(model), [0.5] * 3)
    tiled = tso.predict_tiled(model, points, tile_size=2, verbose=False)
    assert_close(tiled, model(points[None])[0])


@pytest.mark.parametrize(
    "layer", [L.KNN(2), L.FarthestPoints(4), L.SetAbstraction(4, 2, [2])], ids=type
)
def test_points_that_a_keras_mask_hides_are_padding(rng, layer):
    points = padded([rng.random((5, 3), np.float32), rng.random((2, 3), np.float32)])
    start = keras.Input((None, 3))
    model = keras.Model(start, layer(keras.layers.Masking()(start)))
    keras.tree.map_structure(assert_equal, model(np.nan_to_num(points)), layer(points))


def test_a_masked_array_is_refused():
    with pytest.raises(ValueError, match="lose its mask"):
        tso.knn(np.ma.masked_equal([[0.0], [1.0]], 0), 1)


def test_a_set_abstraction_against_its_definition(rng):
    points, features = rng.random((30, 3)) + MAP_ORIGIN, rng.random((30, 2), np.float32)
    layer = L.SetAbstraction(5, 6, [4], radius=0.4)
    centers, output = layer(points[None], features[None])
    taken = points[reference.farthest_points(points, 5)]
    assert_equal(centers[0], taken)
    kernel = layer.dense_0.kernel.numpy() / np.sqrt(1 + layer.norm_0.epsilon)
    for center, indices, actual in zip(
        taken, reference.knn(points, taken, 6, 0.4)[0], output[0], strict=True
    ):
        found = indices[indices >= 0]
        wanted = np.maximum(np.c_[points[found] - center, features[found]] @ kernel, 0).max(0)
        np.testing.assert_allclose(actual, wanted, atol=1e-6)


@pytest.mark.parametrize("as_batch", [padded, ragged])
def test_padding_and_spare_centers_change_nothing_even_in_training(rng, as_batch):
    points, features = rng.random((6, 3)), rng.random((6, 2), np.float32)
    exact, roomy = L.SetAbstraction(6, 6, [4, 4]), L.SetAbstraction(9, 8, [4, 4])
    _, wanted = exact(points[None], features[None], training=True)
    batch = as_batch([points, points[:0]]), as_batch([features, features[:0]])
    roomy(*batch)
    roomy.set_weights(exact.get_weights())
    centers, output = roomy(*batch, training=True)
    assert_close(output[:1, :6], wanted, 1e-4)
    is_spare = np.isnan(centers).all(-1)
    assert_equal(is_spare, [np.arange(9) >= 6, [True] * 9])
    assert not output.numpy()[is_spare].any()


def test_a_set_abstraction_needs_a_feature_for_each_point():
    with pytest.raises(BAD_INPUT, match="a row for each point"):
        L.SetAbstraction(2, 2, [2])(np.zeros((1, 3, 3)), np.zeros((1, 4, 1)))


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("as_batch", [padded, ragged])
def test_the_chamfer_loss(rng, squared, as_batch):
    true, predicted = (
        [rng.random((n, 3)) + MAP_ORIGIN for n in lengths] for lengths in ((9, 4), (3, 7))
    )
    wanted = [
        sum(np.mean(reference.knn(a, b, 1)[1] ** (1 + squared)) for a, b in (pair, pair[::-1]))
        for pair in zip(true, predicted, strict=True)
    ]
    loss = tso.losses.Chamfer(squared, reduction=None)
    assert_close(loss(as_batch(true), as_batch(predicted)), wanted)
    assert_close(loss(true[0], predicted[0]), wanted[0])
    assert tso.losses.Chamfer.from_config(loss.get_config()).squared == squared


def test_the_chamfer_loss_of_empty_and_masked_clouds(rng):
    loss, cloud = tso.losses.Chamfer(reduction=None), rng.random((3, 2))
    assert_equal(loss(padded([cloud, cloud[:0]]), padded([cloud[:0]] * 2)), [np.inf, 0])
    points = np.r_[cloud, [[np.nan, 0]]][None]
    assert_equal(loss(cloud[None], L.MaskPadding()(points)), [0])
    check_gradients(lambda x: loss(points, x), [rng.random((1, 5, 2))])


def test_the_chamfer_loss_leaves_out_a_sample_of_weight_0(rng):
    cloud = rng.random((3, 2))
    true, predicted = padded([cloud, cloud]), padded([cloud + 1, cloud[:0]])
    loss = tso.losses.Chamfer(reduction="sum")
    assert_close(loss(true, predicted, [2.0, 0.0]), 2 * loss(cloud, cloud + 1))
    assert_close(loss(cloud, cloud + 1, 2.0), 2 * loss(cloud, cloud + 1))


def test_the_squared_chamfer_loss_is_curved_at_0(rng):
    cloud, shift = rng.random((5, 1)), tf.Variable(np.float64(0))
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            loss = tso.losses.Chamfer(squared=True)(cloud, cloud + shift)
        slope = inner.gradient(loss, shift)
    assert_close(outer.gradient(slope, shift), 4)


def test_the_chamfer_loss_refuses_rounded_points_but_not_a_collapsed_prediction(rng):
    loss, true = tso.losses.Chamfer(), rng.random((1, 50, 3))
    assert np.isfinite(loss(true, np.float32(1 + true * 1e-6)))
    masked = keras.layers.Masking()(np.r_[true[0] + MAP_ORIGIN, [[0, 0, 0]]][None])
    with pytest.raises(BAD_INPUT, match="float64 from the start"):
        loss(true + MAP_ORIGIN, masked)
    with pytest.raises(TypeError, match="already rounded"):
        loss(true, tf.cast(true, tf.bfloat16))
    with pytest.raises(ValueError, match="leave out its `dtype`"):
        tso.losses.Chamfer(dtype="float32")


def test_fit_moves_a_cloud_onto_another_at_map_coordinates(rng):
    class Shift(keras.Layer):
        def build(self, shape):
            self.step = self.add_weight((3,), "zeros")

        def call(self, points):
            return points + self.step

    true = padded([rng.random((n, 3)) * 5 + MAP_ORIGIN for n in (40, 25)]).numpy()
    start, shift = keras.Input((None, 3), dtype="float64"), Shift(dtype="float64")
    model = keras.Model(start, shift(start))
    model.compile(keras.optimizers.SGD(0.2), tso.losses.Chamfer(squared=True))
    model.fit(true[:, ::-1] - [0.1, 0.05, 0], true, epochs=12, verbose=0)
    np.testing.assert_allclose(tf.convert_to_tensor(shift.step), [0.1, 0.05, 0], atol=1e-4)
