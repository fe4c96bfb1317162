"""The stock forms of the ops on rotated boxes, where they are hardest to get right."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.test_portable_ops import compare, portable
from tests.helpers import with_gradients
from tests.helpers.awkward_boxes import awkward_pairs
from tests.rotated_reference import random_rotated


def test_awkward_pairs(rng):
    a, b = map(tf.constant, awkward_pairs(rng, 2000, origin=(512_000, 5_400_000)))

    def ious(a, b):
        return with_gradients(
            lambda *x: tso.rotated_overlaps(*x, aligned=True), [a, b], lambda _: tf.ones([2000])
        )

    values, grads = portable(ious, a, b)(a, b)
    np.testing.assert_allclose(values, ious(a, b)[0], rtol=0, atol=1e-11)
    assert np.all((values >= 0) & (values <= 1))
    assert np.isfinite(grads).all()


@pytest.mark.parametrize("mode", ["iou", "iof", "diou"])
def test_gradients_of_parallel_equal_and_empty_boxes(rng, mode):
    def with_grads(a, b):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            values = tso.rotated_overlaps(a, b, mode)
        return values, tape.gradient(values, [a, b])

    a, b = random_rotated(rng, 2, 2, 6)
    b[:, :3, 6] = a[:, :3, 6]
    b[:, 3] = a[:, 3]
    a[0, 4], b[1, 4, 3], b[1, 5, 5] = 0, -1, -1
    compare(with_grads, [tf.constant(a), tf.constant(b)], [tf.constant(a[:, :0]), tf.constant(b)])


def test_boxes_that_are_not_finite():
    boxes = tf.constant([[0, 0, 1, 1, 0], [0, 0, np.inf, 1, 0], [0, 0, 1, 1, np.nan]], tf.float64)
    compare(tso.rotated_overlaps, [boxes, boxes])


@pytest.mark.parametrize("columns", [4, 7])
def test_nms_over_several_blocks(rng, columns):
    def case(batch, count):
        boxes = random_rotated(rng, batch, count, spread=25)
        if columns == 4:
            boxes = np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 3:5]], -1)
        boxes[:, 5::50, 2] = np.nan
        scores = rng.choice([np.nan, -np.inf, -0.0, 0.0, 1, 2, np.inf], (batch, count))
        return [
            tf.constant(boxes, tf.float32),
            tf.constant(scores),
            tf.constant(rng.integers(0, 2, (batch, count))),
        ]

    signature = [
        tf.TensorSpec([None, None, columns]),
        tf.TensorSpec([None, None], tf.float64),
        tf.TensorSpec([None, None], tf.int64),
    ]
    compare(
        lambda boxes, scores, classes: tso.nms(boxes, scores, 0.2, classes=classes),
        *(case(*size) for size in [(2, 600), (1, 1), (2, 0), (0, 3)]),
        signature=signature,
    )


def test_points_in_a_padded_batch(rng):
    points, boxes = rng.uniform(0, 6, (2, 200, 3)) * [1, 1, 0.3], random_rotated(rng, 2, 9)
    points[:, 0], points[:, 1], boxes[0, 0], boxes[1, 0] = 0, np.nan, 0, np.nan
    cases = [(points, boxes), (points, boxes[:, :0]), (points[:, :0], boxes)]
    compare(tso.points_in_boxes, *(list(map(tf.constant, case)) for case in cases))
