"""The model that `tso train` saves."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal

FIELDS = [("intensity", 100.0, 20.0)]


def cloud(rng):
    points = rng.uniform(0, 9, (2, 200, 3)) + np.array([512_000, 5_400_000, 300])
    points[0, :9], points[1, 0, 2] = np.nan, np.inf
    return [points, rng.normal(100, 20, (2, 200, 1)).astype(np.float32)]


def segmenter(**options):
    return tso.models.Segmenter([2, 6], 0.5, FIELDS, channels=(4, 4), **options)


def test_padding_gets_zeros_and_a_missing_value_counts_as_the_mean(rng):
    model, (points, features) = segmenter(), cloud(rng)
    features[:, 50] = 100
    expected = model([points, features]).numpy()
    assert_equal(expected.any(-1), np.isfinite(points).all(-1))
    features[:, 50] = np.nan
    assert_equal(model([points, features]), expected)
    with pytest.raises(ValueError, match=r"takes the features \['intensity'\]"):
        segmenter()([points, np.zeros((2, 200, 3))])


def test_mixed_precision_keeps_map_coordinates(rng):
    exact, inputs = segmenter(), cloud(rng)
    expected = exact(inputs)
    keras.config.set_dtype_policy("mixed_bfloat16")
    mixed = segmenter()
    mixed(inputs)
    mixed.set_weights(exact.get_weights())
    assert_close(tf.cast(mixed(inputs), tf.float32), expected, 3e-2)


@pytest.mark.slow
@pytest.mark.parametrize("export", [tso.models.Segmenter.export, tso.export_portable])
def test_both_exports(export, rng, tmp_path):
    model, inputs = segmenter(relative=[["intensity"]]), cloud(rng)
    expected = model(inputs)
    export(model, tmp_path / "model", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "model")
    assert_close(loaded.serve(inputs), expected)


def test_a_relative_field_is_compared_with_its_groups_mean_nearby(rng):
    fields = [(name, 0, 1) for name in ("red", "height", "blue")]
    relative, plain = (
        tso.models.Segmenter([2, 6], 0.5, fields, channels=(4,), relative=groups)
        for groups in ([["red", "blue"]], [])
    )
    points, features = rng.uniform(0, 30, (1, 200, 3)), rng.uniform(0, 900, (1, 200, 3))
    features[0, 0, 0] = np.nan
    columns, brightness = points[0, :, :2] // 4.5, features[0, :, ::2].mean(1)
    are_near = np.abs(columns[:, None] - columns).max(2) <= 1
    means = np.nanmean(np.where(are_near, brightness, np.nan), 1)[:, None]
    compared = features.copy()
    compared[0, :, ::2] = (features[0, :, ::2] - means) / (features[0, :, ::2] + means)
    expected = plain([points, compared])
    relative([points, features])
    relative.set_weights(plain.get_weights())
    assert_close(relative([points, features * [7, 1, 7]]), expected)
    assert_equal(tso.receptive_field(relative), tso.receptive_field(plain))
