"""Padding reaches no loss, metric or weight."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal
from tests.loops.models import L, clouds, cross_entropy, points_input, segmenter

K = keras.layers


def half_padded(rng, padding_label):
    """Each point has a voxel to itself, and its features are the right scores."""
    points, labels = np.arange(60.0).reshape(2, 10, 3), rng.integers(0, 2, (2, 10))
    scores = np.eye(2, dtype=np.float32)[labels]
    points[:, 5:], labels[:, 5:], scores[:, 5:] = np.nan, padding_label, 0
    return [points, scores], labels


def echo(head=lambda scores, features: scores):
    points, features = points_input(), keras.Input((None, 2))
    grid, site = L.Voxelize(1)(points, features)
    return keras.Model([points, features], head(L.ToPoints()(grid, site), features))


def first_two_channels():
    return K.Dense(2, kernel_initializer="identity")


HEADS = {
    "none": lambda scores, _: scores,
    "softmax": lambda scores, _: K.Softmax()(scores),
    "stock concat": lambda *both: K.Softmax()(first_two_channels()(K.Concatenate()(list(both)))),
    "our concat": lambda *both: first_two_channels()(L.Concat()(list(both))),
    "add": lambda *both: K.Add()(list(both)),
}


@pytest.mark.filterwarnings("error:Layer .* does not support masking")
@pytest.mark.parametrize("head", HEADS)
def test_a_perfect_model_scores_1(rng, head):
    model = echo(HEADS[head])
    iou = keras.metrics.MeanIoU(2, sparse_y_pred=False)
    model.compile(loss="sparse_categorical_crossentropy", metrics=["accuracy", iou])
    assert model.evaluate(*half_padded(rng, 1), verbose=0)[1:] == [1, 1]


def test_metrics_leave_out_the_class_that_the_loss_ignores(rng):
    model, (inputs, labels) = echo(lambda scores, _: 2 * scores), half_padded(rng, -1)
    labels[0, 0] = -1  # A point that nobody labelled.
    model.compile(loss=cross_entropy(ignore_class=-1), metrics=["accuracy"])
    assert model.evaluate(inputs, labels, verbose=0)[1] == 1


@pytest.mark.parametrize("weights", [None, 2.0, np.ones(2), np.ones((2, 10))])
@pytest.mark.parametrize("name", ["Recall", "AUC", "RootMeanSquaredError", "FalseNegatives"])
def test_metrics_that_know_no_masks(rng, name, weights):
    inputs, labels = half_padded(rng, 1)
    truth, scores = np.eye(2)[labels], echo()(inputs)
    metric, on_real_points = (getattr(keras.metrics, name)() for _ in range(2))
    assert metric(truth, scores, weights) == on_real_points(truth[:, :5], scores[:, :5])


@pytest.mark.parametrize(
    "make",
    [
        lambda: tso.models.Segmenter([0, 1], 1, [("a", 0, 1), ("b", 0, 1)], channels=(4,)),
        lambda: lambda inputs: L.Interpolate(1)(L.Voxelize(1)(*inputs)[0], inputs[0]),
    ],
    ids=["Segmenter", "Interpolate"],
)
def test_other_ways_back_to_the_points(rng, make):
    inputs, labels = half_padded(rng, 1)
    scores = make()([tf.constant(part) for part in inputs])
    assert_close(cross_entropy()(labels, scores), cross_entropy()(labels[:, :5], scores[:, :5]))


def test_the_mask_changes_no_points_values(rng):
    inputs, _ = half_padded(rng, 0)
    scores, ones = echo()(inputs), tf.ones([2, 10, 2])
    assert_equal(K.Multiply()([scores, ones]), inputs[1])
    assert_equal(K.Subtract()([ones, scores]), 1 - inputs[1])
    assert_close(K.Softmax()(scores), tf.nn.softmax(inputs[1]))


def test_the_mean_over_points_leaves_out_padding_and_serves_an_empty_sample(rng):
    (points, features), _ = half_padded(rng, 0)
    points[1] = np.nan
    means = K.GlobalAveragePooling1D()(echo()([points, features]))
    assert_close(means, [features[0, :5].mean(0), [0, 0]])


def test_a_point_outside_one_grid_still_enters_another():
    points = tf.constant([[[0.5], [7.5]]])
    features = L.ToPoints()(*L.Voxelize(1, bounds=(0, 1))(points))
    assert_equal(L.Voxelize(1)(points, features)[1], [[0, 1]])


def test_an_absent_neighbour_is_not_padding():
    grid, _ = tso.from_coords([[0, 0]], [[4.0]])
    neighbours = L.ToPoints()(grid, L.Lookup()(grid, tf.constant([[[0, 0], [0, 1]]])))
    assert_equal(K.GlobalAveragePooling1D()(neighbours), [[2]])


@pytest.mark.parametrize("run_eagerly", [False, True])
def test_a_layer_on_nan_padding_is_refused_before_it_is_spoilt(rng, run_eagerly):
    points, ((given, _), labels) = points_input(), half_padded(rng, 0)
    grid, site = L.Voxelize(1)(points, K.Dense(2)(points))
    model = keras.Model(points, L.ToPoints()(grid, site))
    model.compile("sgd", cross_entropy(), run_eagerly=run_eagerly)
    with pytest.raises(tf.errors.InvalidArgumentError, match="MaskPadding"):
        model.train_on_batch(given, labels)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_nan_padding_that_goes_straight_to_voxelize_trains(rng):
    (points, features), labels = half_padded(rng, 0)
    features[:, 5:] = np.nan
    model = echo(lambda scores, _: K.Dense(2)(scores))
    for call in (model, tf.function(model)):
        with tf.GradientTape() as tape:
            loss = cross_entropy()(labels, call([points, features], training=True))
        assert all(np.isfinite(g).all() for g in tape.gradient(loss, model.trainable_weights))


def test_training_with_every_point_outside_the_bounds_is_refused(rng):
    model, (points, labels) = segmenter(bounds=(0, 2)), clouds(rng)
    model.compile("sgd", cross_entropy())
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"outside .*`bounds`.*\[51200"):
        model.train_on_batch(points, labels)
    with pytest.raises(tf.errors.InvalidArgumentError, match="outside"):
        model(points, training=True)
    assert model.train_on_batch(points * np.nan, labels) == 0
    assert not np.any(model(points))


def one_channel(scores, _):
    return K.Dense(1, "sigmoid", kernel_initializer=keras.initializers.Constant([[1], [-2]]))(
        scores
    )


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("loss", ["mse", keras.losses.BinaryCrossentropy(), keras.losses.Dice()])
def test_one_channel_with_flat_labels_that_are_padded_with_nan(rng, loss, batch):
    (points, features), labels = half_padded(rng, 0)
    inputs, labels, model = (
        [points[:batch], features[:batch]],
        np.float32(labels[:batch]),
        echo(one_channel),
    )
    labels[:, 5:] = np.nan
    expected = np.mean(keras.losses.get(loss)(labels[:, :5, None], model(inputs)[:, :5]))
    model.compile("sgd", loss, metrics=["mae"])
    results = model.train_on_batch(inputs, labels)
    assert results[0] == pytest.approx(expected, 1e-5)
    assert all(np.isfinite(values).all() for values in (results, *model.get_weights()))


@pytest.mark.parametrize("weights", [np.float32([1, 3]), np.float32([[1] * 5, [3] * 5])])
def test_weights_for_samples_or_padded_with_nan_behind_arithmetic(rng, weights):
    model, (inputs, labels) = echo(lambda scores, _: 2 * scores + scores), half_padded(rng, 0)
    if weights.ndim == 2:
        weights = np.hstack([weights, weights * np.nan])
    model.compile(loss=cross_entropy(), weighted_metrics=["accuracy"])
    expected = 2 * float(cross_entropy()(labels[:, :5], 3 * inputs[1][:, :5]))
    results = model.evaluate(inputs, labels, sample_weight=weights, verbose=0)
    assert results == pytest.approx([expected, 1], 1e-5)
