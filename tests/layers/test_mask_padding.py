import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal

L = tso.layers


def per_point_model():
    keras.utils.set_random_seed(0)
    points, features = keras.Input((None, 2), dtype="float64"), keras.Input((None, 3))
    x = keras.layers.Dense(4)(L.MaskPadding()(points, features))
    x = keras.layers.BatchNormalization(momentum=0.5)(x)
    grid, site = L.Voxelize(0.5)(points, x)
    return keras.Model([points, features], L.ToPoints()(grid, site))


def training_step(model, inputs):
    with tf.GradientTape() as tape:
        output = model(inputs, training=True)
        loss = tf.reduce_sum(tf.sin(output))
    return output, tape.gradient(loss, model.trainable_weights)


@pytest.mark.parametrize("filler", [0.0, 1e6, np.nan])
@pytest.mark.parametrize("how", ["eager", "traced", "reloaded"])
def test_padding_changes_no_output_statistic_or_gradient(rng, filler, how, tmp_path):
    points, features = rng.uniform(0, 3, (1, 30, 2)), np.float32(rng.normal(2, 1, (1, 30, 3)))
    margin = [(0, 0), (0, 50), (0, 0)]
    padded = [
        np.pad(points, margin, constant_values=np.nan),
        np.pad(features, margin, constant_values=filler),
    ]
    plain, model = per_point_model(), per_point_model()
    if how == "reloaded":
        model.save(tmp_path / "model.keras")
        model = keras.saving.load_model(tmp_path / "model.keras")
    step = tf.function(training_step, autograph=False) if how == "traced" else training_step
    output, grads = step(model, padded)
    expected, expected_grads = training_step(plain, [points, features])
    assert_close(output[:, :30], expected)
    # Flat, because the gradient of the bias before a batch norm is only rounding around zero.
    assert_close(
        *(tf.concat([tf.reshape(g, [-1]) for g in gs], 0) for gs in (grads, expected_grads))
    )
    tf.nest.map_structure(assert_close, model.get_weights(), plain.get_weights())


def test_points_alone_keep_their_precision_under_mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    points = np.array([[[5_400_000.1, 1], [np.inf, 1], [1, np.nan]]])
    assert_equal(L.MaskPadding()(points), [[[5_400_000.1, 1], [0, 0], [0, 0]]])


def test_features_of_other_points_are_refused():
    with pytest.raises(ValueError, match="`features` must have a row"):
        L.MaskPadding()(np.zeros((2, 5, 3)), np.zeros((2, 1, 3)))
