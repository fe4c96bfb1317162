"""Keras's loops on float64 arrays give what a direct call gives."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import ROOT, assert_close, assert_equal, data_path, needs_data, only_on_the_cpu
from tests.helpers.yards import BOUNDS, make_yard, padded_batch
from tests.loops.models import ORIGIN, L, clouds, cross_entropy, points_input, segmenter

BOXES = np.array([[[*ORIGIN + 0.2, 1.3, 0.9, 1.1, 0.3]]] * 4)
MOVED_BOXES = BOXES + np.array([0.1, 0.2, 0, 0, 0, 0, 0])


def moved_and_scaled():
    points = points_input()
    return keras.Model(points, segmenter(0.1)((points - ORIGIN) / 3))


def per_point(points):
    return tso.to_points(*tso.voxelize(points, None, 0.25, reduce="sum"))


def in_a_lambda():
    points = points_input()
    layer = keras.layers.Lambda(per_point, output_shape=(None, 1), dtype="float64")
    return keras.Model(points, layer(points))


class CallsOurFunctions(keras.Model):
    def call(self, points):
        return per_point(points)


@pytest.mark.parametrize(
    "make", [segmenter, moved_and_scaled, in_a_lambda, lambda: CallsOurFunctions(autocast=False)]
)
def test_predict(rng, make):
    model, (points, _) = make(), clouds(rng)
    assert_close(model.predict(points, 3, verbose=0), model(points))


@pytest.mark.parametrize("form", [tf.constant, tf.RaggedTensor.from_tensor])
def test_tensors_by_name(rng, form):
    points, _ = clouds(rng)
    symbol = keras.Input((None, 3), dtype="float64", name="xyz", ragged=form is not tf.constant)
    grid, _ = L.Voxelize(0.25)(symbol)
    model = keras.Model({"xyz": symbol}, L.GlobalPool("sum")(grid))
    assert_equal(model.predict({"xyz": form(points)}, verbose=0), model({"xyz": points}))


def test_layers_on_boxes(rng):
    inputs = [points_input(), *(keras.Input((None, 7), dtype="float64") for _ in range(2))]
    model = keras.Model(inputs, [L.PointsInBoxes()(*inputs[:2]), L.RotatedOverlaps()(*inputs[1:])])
    arrays = [clouds(rng)[0], BOXES, MOVED_BOXES]
    tf.nest.map_structure(assert_equal, model.predict(arrays, verbose=0), model(arrays))


@pytest.mark.parametrize("how", ["split", "data"])
def test_fit_and_evaluate(rng, how):
    (points, labels), weights = clouds(rng), rng.uniform(1, 2, 4)
    model, loss = segmenter(), cross_entropy()
    model.compile(keras.optimizers.SGD(0.0), loss)
    first, last = slice(3), slice(3, None)
    trained, held_out = (loss(labels[s], model(points[s]), weights[s, None]) for s in (first, last))
    data = points, labels, weights[:, None]
    if how == "split":
        options = {"validation_split": 0.25}
    else:
        options = {"validation_data": tuple(part[last] for part in data)}
        data = [part[first] for part in data]
    history = model.fit(*data[:2], sample_weight=data[2], epochs=2, verbose=0, **options).history
    assert_close(np.float32(history["loss"]), [trained] * 2)
    assert_close(np.float32(history["val_loss"]), [held_out] * 2)
    assert_close(np.float32(model.evaluate(points, labels, 2, 0)), loss(labels, model(points)))


def test_fit_shuffles_in_each_epoch_and_sees_every_sample(rng):
    seen = []

    def loss(labels, scores):
        seen.extend(labels[:, 0].numpy().tolist())
        return tf.reduce_mean(scores)

    model, labels = segmenter(), np.arange(9)[:, None] + np.zeros(20)
    model.compile("sgd", loss, run_eagerly=True)
    model.fit(clouds(rng, 9)[0], labels, 4, epochs=2, verbose=0)
    assert sorted(seen[:9]) == sorted(seen[9:]) == list(range(9))
    assert seen[:9] != seen[9:]
    assert model.optimizer.iterations.numpy() == 2 * 3


def test_a_split_that_leaves_nothing_is_refused(rng):
    model = segmenter()
    model.compile("sgd", cross_entropy())
    with pytest.raises(ValueError, match="validation_split"):
        model.fit(*clouds(rng, 1), validation_split=0.5)


@only_on_the_cpu
def test_a_detector(rng):
    (points, features), labels = padded_batch([make_yard(rng, 2) for _ in range(2)])
    inputs, labels["boxes"][..., :3] = (
        [points + ORIGIN, features],
        labels["boxes"][..., :3] + ORIGIN,
    )
    sizes = {"channels": (4, 4, 4), "map_channels": (4,), "max_boxes": 8, "score_threshold": 0}
    model = tso.models.Detector(2, 0.25, np.add(BOUNDS, ORIGIN), **sizes)
    found = model(inputs)
    np.testing.assert_allclose(model.predict(inputs, verbose=0)["boxes"], found["boxes"], 0, 1e-4)
    model.compile("sgd", run_eagerly=True)
    loss = model.evaluate(inputs, labels, verbose=0)
    assert_close(np.float32(loss), model.compute_loss(inputs, labels, found))


def boxes_model():
    boxes = keras.Input((None, 7), dtype="float64")
    return keras.Model(boxes, keras.layers.Identity(dtype="float64")(boxes))


def test_the_loss_on_boxes_keeps_float64_and_leaves_out_padding(tmp_path):
    expected = 1 - tso.rotated_overlaps(BOXES[0], MOVED_BOXES[0])[0, 0]
    padded = np.concatenate([BOXES, BOXES * 0, BOXES * np.nan], 1)
    model = boxes_model()
    model.compile(loss=tso.losses.BoxOverlap())
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_close(np.float32(loaded.evaluate(MOVED_BOXES.repeat(3, 1), padded, verbose=0)), expected)


def test_the_loss_on_corners_has_the_functions_gradient():
    true, predicted = np.array([[0, 0, 2, 2.0], [0, 0, 0, 0]]), tf.Variable([[1, 0.5, 3, 4.0]] * 2)
    with tf.GradientTape(persistent=True) as tape:
        loss = tso.losses.BoxOverlap("giou")(true, predicted)
        expected = 1 - tso.bbox_overlaps(predicted[:1], true[:1], "giou")[0, 0]
    assert_close(loss, expected)
    assert_close(tape.gradient(loss, predicted), tape.gradient(expected, predicted))


def test_a_function_as_the_loss_is_refused_where_keras_rounds_its_boxes():
    model = boxes_model()
    model.compile(loss=lambda a, b: 1 - tso.rotated_overlaps(a, b, aligned=True), jit_compile=False)
    near = [boxes - np.pad(ORIGIN, (0, 4)) for boxes in (MOVED_BOXES, BOXES)]
    expected = 1 - tso.rotated_overlaps(BOXES[0], MOVED_BOXES[0])[0, 0]
    assert_close(np.float32(model.test_on_batch(*near)), expected)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"tso\.losses\.BoxOverlap"):
        model.test_on_batch(MOVED_BOXES, BOXES)


@pytest.mark.parametrize("scale", [1, 1 / 3])
def test_a_layer_that_rounds_positions_before_moving_them_is_refused(rng, scale):
    points, origin = points_input(), keras.Input((1, 3), dtype="float64")
    grid, _ = L.Voxelize(0.1)(keras.layers.Subtract()([points, origin]) * scale)
    model, (far, _) = keras.Model([points, origin], L.GlobalPool("sum")(grid)), clouds(rng)
    near = [far - ORIGIN, np.zeros((4, 1, 3))]
    assert_equal(model.predict(near, verbose=0), model(near))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"`dtype` of float64.*autocast=False"):
        model.predict([far, near[1] + ORIGIN], verbose=0)


@pytest.mark.parametrize(
    ("layer", "first", "second"),
    [
        (L.RotatedOverlaps, BOXES, MOVED_BOXES),
        (L.BboxOverlaps, *[BOXES[..., [0, 1, 0, 1]] + [0, 0, 3, 3]] * 2),
        (L.PointsInBoxes, BOXES[..., :3], BOXES),
        (lambda: L.NMS(0.5, max_output=1), BOXES, BOXES[..., 3]),
    ],
)
def test_a_default_input_that_rounds_boxes_is_refused(layer, first, second):
    inputs = [keras.Input(array.shape[1:]) for array in (first, second)]
    model = keras.Model(inputs, layer()(*inputs))
    with pytest.raises(tf.errors.InvalidArgumentError, match="in float64 from the start"):
        model.predict([first, second], verbose=0)


@pytest.mark.slow
@needs_data
@only_on_the_cpu
def test_the_readmes_model_on_plain_arrays_from_a_survey():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1], names)
    model, tile = names["model"], tso.io.read(next(data_path("survey/test").glob("*.laz")))
    points, labels = tile["points"], np.minimum(tile["classification"], 19)
    features = [tile["intensity"] / 1000, tile["return_number"], tile["number_of_returns"]]
    features = np.column_stack([*features, points[:, 2] - points[:, 2].min()])
    *inputs, labels = (v[:8000].reshape(4, 2000, *v.shape[1:]) for v in (points, features, labels))

    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss)
    history = model.fit(inputs, labels, 3, epochs=5, validation_split=0.25, verbose=0).history
    assert history["loss"][-1] < history["loss"][0]
    direct = model(inputs)
    assert_close(model.predict(inputs, 2, verbose=0), direct)
    assert history["val_loss"][-1] == pytest.approx(float(loss(labels[3:], direct[3:])), 1e-5)


def test_float32_labels_at_map_coordinates_are_refused():
    found = {"boxes": BOXES, "classes": [[0]] * 4, "scores": [[0.9]] * 4}
    with pytest.raises(tf.errors.InvalidArgumentError, match="in float64 from the start"):
        tso.metrics.AveragePrecision(1)({**found, "boxes": np.float32(BOXES)}, found)
    with pytest.raises(tf.errors.InvalidArgumentError, match="in float64 from the start"):
        tso.losses.BoxOverlap()(np.float32(BOXES), BOXES)
