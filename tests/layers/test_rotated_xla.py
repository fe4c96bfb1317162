"""Rotated overlaps compiled by XLA, as a loss is when Keras sees a GPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, needs_xla, with_gradients
from tests.helpers.awkward_boxes import awkward_pairs
from tests.rotated_reference import random_rotated

pytestmark = needs_xla


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "columns", "dtype"),
    [("iou", 5, tf.float32), ("iof", 7, tf.bfloat16), ("diou", 7, tf.float64)],
)
def test_values_and_gradients(rng, mode, columns, dtype):
    def run(a, b):
        return with_gradients(lambda *x: tso.rotated_overlaps(*x, mode), [a, b], np.ones)

    a, b = (random_rotated(rng, *shape, columns=columns) for shape in [(2, 1, 5), (3, 4)])
    a[0, 0, 0], b[0, 0] = 0, a[1, 0, 1]
    sets = tf.cast(a, dtype), tf.cast(b, dtype)
    compiled = tf.function(run, jit_compile=True)(*sets)
    for actual, expected in zip(
        tf.nest.flatten(compiled), tf.nest.flatten(run(*sets)), strict=True
    ):
        assert_close(actual, expected)


def test_awkward_pairs_and_nan(rng):
    a, b = awkward_pairs(rng, 2000, origin=(512_000, 5_400_000))
    a[0, 2], b[1, 4] = np.inf, np.nan
    compiled = tf.function(tso.rotated_overlaps, jit_compile=True)(a, b, aligned=True)
    np.testing.assert_allclose(
        compiled, tso.rotated_overlaps(a, b, aligned=True), rtol=0, atol=1e-11
    )


@pytest.mark.slow
def test_fit_with_it_as_the_loss(rng):
    boxes = random_rotated(rng, 16).astype(np.float32)
    start = keras.initializers.Constant([3, 3, 0.5, 3, 3, 3, 0])
    model = keras.Sequential([keras.Input((16,)), keras.layers.Dense(7, bias_initializer=start)])

    def loss(true, predicted):
        return 1 - tso.rotated_overlaps(predicted, true, "diou", aligned=True)

    model.compile(keras.optimizers.Adam(0.05), loss, jit_compile=True)
    losses = model.fit(np.eye(16), boxes, epochs=100, verbose=0).history["loss"]
    assert model.jit_compile
    assert losses[-1] < 0.2 < 0.7 < losses[0]
