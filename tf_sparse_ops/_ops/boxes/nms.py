"""Non-maximum suppression."""

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import as_rows
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    as_integers,
    as_tensor,
    optional,
)


def nms(
    boxes: TensorLike,
    scores: TensorLike,
    iou_threshold: TensorLike,
    *,
    classes: TensorLike | None = None,
    score_threshold: TensorLike | None = None,
    max_output: TensorLike | None = None,
) -> tf.Tensor:
    """Goes from the best score down, and drops each box that overlaps a kept one too much.

    Of equal scores, the lower index comes first. A box with NaN in it or in its score is never
    kept, nor is a rotated box with an infinite number. A box of padding overlaps nothing and would
    be kept, so give it a score of NaN, or a score below `score_threshold`. Memory grows with N, not
    with its square.

    Args:
        boxes: `[N, C]` or `[B, N, C]`. C is 4 for the corners of `bbox_overlaps`, and 5 or 7 for
            the boxes of `rotated_overlaps`. Boxes of 7 numbers are compared by their footprints.
        scores: `[N]` or `[B, N]`.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept box is above this.
        classes: Integers, shaped like `scores`. If they are given, a box removes only boxes of its
            own class.
        score_threshold: Only boxes with a score above this take part.
        max_output: The most boxes to keep in a sample.

    Returns:
        int64 indices, best first: `[K]`, or `[B, K]`, where K is the most boxes that any sample
        keeps. Shorter rows are padded with -1.

    >>> boxes = [[0, 0, 4, 2, 0.0], [0, 0, 4, 2, 0.1], [9, 0, 4, 2, 0.0]]
    >>> tso.nms(boxes, [0.5, 0.9, 0.7], iou_threshold=0.5).numpy().tolist()
    [1, 2]
    """
    rows = as_rows(boxes, "boxes", 4)
    scores = as_tensor(scores, "scores")
    with on_host():
        iou_threshold = as_floats(iou_threshold, "iou_threshold", tf.float64)
        if score_threshold is not None:
            score_threshold = _as_precise_as(scores, score_threshold)
        if max_output is not None:
            max_output = as_integers(max_output, "max_output")
    return raw_ops.sparse_ops_nms(
        rows if rows.dtype.is_floating else as_floats(rows, "boxes", tf.float64),
        as_floats(scores, "scores", tf.float64),
        iou_threshold,
        [] if classes is None else [as_integers(classes, "classes")],
        optional(score_threshold),
        optional(max_output),
    )


def _as_precise_as(scores: tf.Tensor, threshold: TensorLike) -> tf.Tensor:
    """As in `scores > threshold`, a float32 score of 0.1 must not count as above 0.1."""
    dtype = scores.dtype if scores.dtype.is_floating else tf.float64
    return tf.cast(as_floats(threshold, "score_threshold", dtype), tf.float64)


tf.no_gradient("SparseOps>Nms")
