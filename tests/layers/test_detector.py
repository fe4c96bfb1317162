import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_close, assert_equal, only_on_the_cpu
from tests.helpers.yards import BOUNDS, make_yard, padded_batch

SMALL = {"channels": (8, 16, 32), "map_channels": (32, 32), "max_boxes": 8, "momentum": 0.9}
TINY = {"channels": (4, 4, 4), "map_channels": (4,), "max_boxes": 8, "score_threshold": 0}


def yards(seed, count):
    """Every fifth has no object."""
    rng = np.random.default_rng(seed)
    return padded_batch(
        [make_yard(rng, (index + 3) % 5, marks_heading=True) for index in range(count)]
    )


def tiny_detector(bounds=BOUNDS, **options):
    return tso.models.Detector(2, 0.25, bounds, **{**TINY, **options})


def with_the_trained_model(test):
    """These tests go to one worker, so that it is trained once."""
    return pytest.mark.slow(only_on_the_cpu(pytest.mark.xdist_group("detector")(test)))


@pytest.fixture(scope="module")
def trained():
    keras.utils.set_random_seed(0)
    keras.config.set_dtype_policy("float32")
    model = tso.models.Detector(2, (0.25, 0.25, 0.5), BOUNDS, **SMALL)
    rate = keras.optimizers.schedules.CosineDecay(0.01, 400)
    model.compile(
        keras.optimizers.Adam(rate), metrics=[tso.metrics.AveragePrecision(2, volumes=True)]
    )
    model.fit(*yards(0, 200), batch_size=4, epochs=8, verbose=0)
    return model


@with_the_trained_model
def test_it_learns_boxes_classes_and_headings(trained):
    inputs, labels = yards(1, 15)
    assert trained.evaluate(inputs, labels, verbose=0, return_dict=True)["average_precision"] > 0.9
    found = trained.predict(inputs, batch_size=4, verbose=0)
    ious = tso.rotated_overlaps(found["boxes"], labels["boxes"]).numpy()
    sample, detection, label = np.nonzero(ious > 0.5)
    turns = found["boxes"][sample, detection, 6] - labels["boxes"][sample, label, 6]
    assert np.mean(np.cos(turns) > 0.9) > 0.9

    is_padding = found["classes"] == -1
    assert is_padding[2].all()
    assert not np.any(found["boxes"][is_padding])
    assert_equal(found["scores"] == 0, is_padding)
    assert np.all(np.diff(found["scores"]) <= 0)


@with_the_trained_model
@pytest.mark.parametrize(
    "export",
    [tso.models.Detector.export, tso.export_portable],
    ids=["native", "portable"],
)
def test_one_saved_model_from_points_to_boxes(trained, export, tmp_path):
    export(trained, tmp_path / "model", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "model")
    points, features = yards(2, 3)[0]
    for inputs in (
        [points, features],
        [points[:1, :900], features[:1, :900]],
        [points[:, :0], features[:, :0]],
    ):
        found, expected = loaded.serve(inputs), trained(inputs)
        assert_equal(found["classes"], expected["classes"])
        assert_close(found["scores"], expected["scores"], 1e-4)
        assert_close(found["boxes"], expected["boxes"], 1e-4)


@with_the_trained_model
def test_a_keras_file_keeps_weights_metrics_and_frozen_parts(trained, tmp_path):
    trained.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    inputs, labels = yards(2, 3)
    tf.nest.map_structure(assert_equal, loaded(inputs), trained(inputs))
    assert loaded.test_on_batch(inputs, labels) == trained.test_on_batch(inputs, labels)

    loaded.map_unet.trainable = False
    copy = tso.models.Detector.from_config(loaded.get_config())
    copy(inputs)
    assert (
        len(copy.trainable_weights)
        == len(loaded.trainable_weights)
        < len(trained.trainable_weights)
    )


@with_the_trained_model
def test_a_sample_does_not_depend_on_its_batch_or_on_the_map_origin(trained):
    (points, features), _ = yards(3, 4)
    together = trained([points, features])["boxes"]
    assert_close(trained([points[1:2], features[1:2]])["boxes"], together[1:2])

    origin = np.array([512_000, 5_400_000, 300])
    on_a_map = tso.models.Detector.from_config(
        {**trained.get_config(), "bounds": np.add(BOUNDS, origin)}
    )
    on_a_map([points + origin, features])
    on_a_map.set_weights(trained.get_weights())
    assert on_a_map.export_signature()[0].dtype == tf.float64
    found = on_a_map([points + origin, features])
    is_box = found["classes"].numpy() >= 0
    np.testing.assert_allclose(
        found["boxes"][is_box][:, :3] - origin, together[is_box][:, :3], atol=1e-3
    )


@pytest.mark.parametrize(
    "policy", ["float32", pytest.param("mixed_float16", marks=pytest.mark.slow)]
)
def test_fit_with_no_objects_and_with_no_points(policy):
    keras.config.set_dtype_policy(policy)
    (points, features), labels = yards(0, 3)
    points[1] = np.nan
    model = tiny_detector()
    model.compile("adam")
    history = model.fit([points, features], labels, batch_size=1, verbose=0).history
    assert np.isfinite(history["loss"]).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_feature_that_is_not_finite_counts_as_zero(value):
    model, ((points, features), labels) = tiny_detector(), yards(0, 1)
    spoilt, features[0, -1] = features.copy(), 0
    spoilt[0, -1] = value
    tf.nest.map_structure(assert_equal, model([points, spoilt]), model([points, features]))
    tf.nest.map_structure(
        assert_equal,
        loss_and_gradient(model, [points, spoilt], labels),
        loss_and_gradient(model, [points, features], labels),
    )


def test_weights_that_have_diverged_are_an_error_and_not_an_empty_street():
    model, (inputs, _) = tiny_detector(), yards(0, 1)
    model(inputs)
    model.box_head.bias.assign(model.box_head.bias * np.nan)
    with pytest.raises(BAD_INPUT, match="diverged"):
        model(inputs)


def test_a_loss_with_every_point_outside_the_bounds_is_refused():
    model, ((points, features), labels) = tiny_detector(), yards(0, 1)
    inputs = [points + 100, features]
    with pytest.raises(BAD_INPUT, match="outside"):
        loss_and_gradient(model, inputs, labels)
    with pytest.raises(BAD_INPUT, match="outside"):
        model.compute_loss(inputs, labels, model(inputs))


def test_keras_own_quantization_is_refused():
    detector, symbols = tiny_detector(), [keras.Input((None, 3)), keras.Input((None, 1))]
    outer = keras.Model(symbols, detector(symbols))
    for part in (detector, detector.class_head, outer):
        with pytest.raises(ValueError, match=r"tso\.quantize"):
            part.quantize("int8")
    assert {weight.dtype for weight in outer.weights} == {"float32"}


def test_inside_a_functional_model_in_training():
    detector, (inputs, _) = tiny_detector(), yards(0, 2)
    symbols = [keras.Input((None, 3)), keras.Input((None, 1))]
    found = keras.Model(symbols, detector(symbols))(inputs, training=True)
    expected = detector(inputs, training=True)
    for name in ("boxes", "scores", "classes"):
        assert_equal(found[name], expected[name])


def loss_and_gradient(model, inputs, labels, **options):
    with tf.GradientTape() as tape:
        loss = model.compute_loss(inputs, labels, model(inputs, training=True), **options)
    return loss, tape.gradient(loss, model.box_head.kernel)


def test_every_kind_of_padding_is_no_object():
    inputs, labels = yards(0, 1)
    model = tiny_detector()
    extra = [[0.0] * 7, [np.nan] * 7, [12, 0, -1, 9, 9, 3, 0]]
    padded = {
        "boxes": np.concatenate([labels["boxes"], [extra]], 1),
        "classes": np.concatenate([labels["classes"], [[0, 7, -1]]], 1),
    }
    tf.nest.map_structure(
        assert_close,
        loss_and_gradient(model, inputs, padded),
        loss_and_gradient(model, inputs, labels),
    )
    none = {"boxes": np.zeros((1, 0, 7)), "classes": np.zeros((1, 0), np.int32)}
    loss, gradient = loss_and_gradient(model, inputs, none)
    assert loss > 0
    assert not np.any(gradient)


def test_an_ignored_box_and_a_weight_of_zero_teach_nothing():
    inputs, labels = yards(0, 1)
    model = tiny_detector()
    everything = {"boxes": [[[12, 0, 0, 99, 99, 9, 0]]], "classes": [[0]], "ignored": [[True]]}
    assert loss_and_gradient(model, inputs, everything)[0] == 0
    assert loss_and_gradient(model, inputs, labels, sample_weight=np.zeros(1))[0] == 0


def test_one_weight_serves_every_sample():
    model, batch = tiny_detector(), yards(0, 2)
    doubled, _ = loss_and_gradient(model, *batch, sample_weight=2.0)
    assert_close(doubled, 2 * loss_and_gradient(model, *batch)[0])


def test_a_site_inside_a_box_learns_that_box_whatever_is_listed_first():
    model = tiny_detector()
    inputs = [np.float32([[[10.5, 0.5, 0]]]), np.ones((1, 1, 1), np.float32)]
    own, neighbour = [10.5, 0.5, 0, 0.5, 0.5, 2, 0], [9.8, 0.5, 0, 0.6, 0.6, 1, 0]
    alone, _ = loss_and_gradient(model, inputs, {"boxes": [[own]], "classes": [[0]]})
    both, _ = loss_and_gradient(model, inputs, {"boxes": [[neighbour, own]], "classes": [[1, 0]]})
    assert both == alone


def test_bad_input_is_named():
    inputs, labels = yards(0, 2)
    with pytest.raises(ValueError, match=r"called on a list, \[points, features\]"):
        tiny_detector()(inputs[0])
    with pytest.raises(ValueError, match=r"takes points \[batch, points, 3\]"):
        tiny_detector()([inputs[0][0], inputs[1][0]])
    with pytest.raises(ValueError, match="`bounds` must be for the three axes"):
        tiny_detector(([0, 0], [9, 9]))
    with pytest.raises(ValueError, match="must be a dict of `boxes`"):
        loss_and_gradient(tiny_detector(), inputs, labels["boxes"])
    with pytest.raises(BAD_INPUT, match="`classes` must be below 2"):
        loss_and_gradient(tiny_detector(), inputs, {**labels, "classes": labels["classes"] + 2})
    model = tiny_detector()
    model.compile("adam", "mse")
    with pytest.raises(ValueError, match="compile it without `loss`"):
        loss_and_gradient(model, inputs, labels)
