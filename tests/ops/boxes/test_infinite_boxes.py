"""An infinite corner gives the limit as all such corners move outward together."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import DTYPES, assert_equal, needs_xla, numbers, slow_cases, with_gradients
from tf_sparse_ops._deploy.portable.boxes import bbox_overlaps as portable
from tf_sparse_ops._ops.plumbing.library import raw_ops

INF, NAN = np.inf, np.nan
BOXES = np.array(
    [
        [0, 0, 1, 1],
        [-3, 0.5, 2, 7],
        [0, 0, INF, INF],
        [-INF, -INF, 0.5, 0.25],
        [-INF, -INF, INF, INF],
        [0, 0, INF, 1],
        [-INF, 0.5, INF, 3],
        [0, 2, INF, 2],  # An infinite side and a side of zero.
        [5, -INF, 6, 9],
    ]
)
TRACED_FORMS = [pytest.param("xla", marks=[needs_xla, pytest.mark.slow]), *slow_cases("portable")]
every_mode = pytest.mark.parametrize("mode", ["iou", "iof", "giou", "diou", "ciou"])
every_form = pytest.mark.parametrize("form", ["native", *TRACED_FORMS])


def overlaps(form, first, second, *settings):
    """The overlaps, and the gradients of their sum."""

    def run(a, b):
        return with_gradients(lambda *x: tso.bbox_overlaps(*x, *settings), [a, b], tf.ones)

    with raw_ops.replaced_by(portable) if form == "portable" else contextlib.nullcontext():
        if form == "native":
            return run(first, second)
        return tf.function(run, jit_compile=form == "xla", autograph=False)(first, second)


@every_form
@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
def test_a_finite_box_is_no_share_of_an_infinite_one(form, dtype):
    boxes = tf.constant([[0, 0, 1, 1], [0, 0, INF, INF], [0, 0, INF, 1]], dtype)
    assert_equal(numbers(overlaps(form, boxes, boxes, "iou")[0]), np.eye(3))
    assert_equal(numbers(overlaps(form, boxes, boxes, "iof")[0]), [[1, 1, 1], [0, 1, 0], [0, 1, 1]])


@every_form
@every_mode
@pytest.mark.parametrize(
    ("aligned", "offset", "dtype"), [(False, 0, "float32"), (True, 1, "float64")]
)
def test_values_and_gradients_are_those_of_ever_larger_boxes(form, mode, aligned, offset, dtype):
    first, second = BOXES, BOXES
    if aligned:
        first, second = np.repeat(BOXES, len(BOXES), 0), np.tile(BOXES, (len(BOXES), 1))
    settings = mode, aligned, offset
    output, grads = overlaps(form, first.astype(dtype), second.astype(dtype), *settings)

    large = [np.clip(boxes, -1e9, 1e9) for boxes in (first, second)]
    np.testing.assert_allclose(output, reference.overlaps(*large, *settings), atol=1e-6)
    _, limits = overlaps("native", *large, *settings)
    for boxes, grad, limit in zip((first, second), grads, limits, strict=True):
        np.testing.assert_allclose(grad, np.where(np.isinf(boxes), 0, limit), atol=1e-5)
        assert not grad.numpy()[np.isinf(boxes)].any()


@pytest.mark.parametrize("form", TRACED_FORMS)
@every_mode
def test_an_inverted_infinite_box_is_empty(form, mode):
    boxes = np.float32([[INF, INF, -INF, -INF], [INF, 0, -INF, 1], *BOXES[:3]])
    output, grads = overlaps("native", boxes, boxes, mode)
    assert np.isfinite(output).all()
    assert np.isfinite(grads).all()
    assert (output[:2].numpy() <= 0).all()
    other_output, other_grads = overlaps(form, boxes, boxes, mode)
    np.testing.assert_allclose(other_output, output, atol=1e-6)
    np.testing.assert_allclose(other_grads, grads, atol=1e-5)


@every_form
@every_mode
def test_nan_still_spoils_its_own_pairs(form, mode):
    spoiled = np.tile([0, -INF, INF, 1], (4, 1))
    np.fill_diagonal(spoiled, NAN)
    boxes = np.vstack([BOXES, spoiled]).astype("float32")
    has_nan = np.isnan(boxes).any(1)
    assert_equal(np.isnan(overlaps(form, boxes, boxes, mode)[0]), has_nan[:, None] | has_nan)
