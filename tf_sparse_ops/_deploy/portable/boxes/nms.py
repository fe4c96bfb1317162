"""Non-maximum suppression in rounds, whose work grows with the boxes that are kept.

A round looks at the best undecided boxes. One that no better box among them comes near is kept, and
only such boxes are then compared exactly with the rest.
"""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.boxes.bbox_overlaps import sparse_ops_bbox_overlaps
from tf_sparse_ops._deploy.portable.boxes.rotated_boxes import (
    columns_of,
    may_overlap,
    rotated_boxes,
)
from tf_sparse_ops._deploy.portable.boxes.rotated_overlaps import shared_area
from tf_sparse_ops._deploy.portable.grids.grid import are_equal
from tf_sparse_ops._ops.plumbing.tensors import guarded, real_of

_BLOCK = 128


def sparse_ops_nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    iou_threshold: tf.Tensor,
    classes: Sequence[tf.Tensor],
    score_threshold: Sequence[tf.Tensor],
    max_output: Sequence[tf.Tensor],
) -> tf.Tensor:
    columns = columns_of(boxes, "boxes", (4, 5, 7))
    if boxes.shape.rank not in (2, 3):
        raise ValueError(f"`boxes` must have rank 2 or 3, but has shape {boxes.shape}.")
    labels = classes[0] if classes else tf.zeros_like(scores, tf.int64)
    leading = tf.shape(boxes)[:-1]
    fits = are_equal(tf.shape(scores), leading) & are_equal(tf.shape(labels), leading)
    scores = guarded(scores, fits, "`scores` and `classes` must have an entry for each box.")
    is_share = (iou_threshold >= 0) & (iou_threshold <= 1)
    limit = guarded(iou_threshold, is_share, "`iou_threshold` must be from 0 to 1.")
    limit = tf.cast(limit, real_of(boxes.dtype))
    most = tf.shape(boxes, tf.int64)[-2]
    if max_output:
        message = "`max_output` must be at least 0."
        most = tf.minimum(most, guarded(max_output[0], max_output[0] >= 0, message))

    numbers = tf.stop_gradient(tf.cast(boxes, tf.float64))
    is_usable = ~tf.math.is_nan(numbers) if columns == 4 else tf.math.is_finite(numbers)
    is_candidate = tf.reduce_all(is_usable, -1) & ~tf.math.is_nan(scores)
    if score_threshold:
        is_candidate &= scores > score_threshold[0]
    arguments = numbers, tf.stop_gradient(scores), labels, is_candidate
    if boxes.shape.rank == 2:
        return _suppress(*arguments, limit, most)

    def padded(sample: Sequence[tf.Tensor]) -> tf.Tensor:
        sample_boxes, sample_scores, sample_labels, sample_is_candidate = sample
        kept = _suppress(
            sample_boxes, sample_scores, sample_labels, sample_is_candidate, limit, most
        )
        return tf.concat(
            [kept, tf.fill([most - tf.size(kept, tf.int64)], tf.constant(-1, tf.int64))], 0
        )

    # An extra sample with no candidates lets `map_fn` take an empty batch.
    extended = [
        tf.concat([x, tf.zeros(tf.concat([[1], tf.shape(x)[1:]], 0), x.dtype)], 0)
        for x in arguments
    ]
    kept = tf.map_fn(padded, extended, fn_output_signature=tf.TensorSpec([None], tf.int64))[:-1]
    return kept[:, : tf.math.count_nonzero(tf.reduce_any(kept >= 0, 0))]


def _suppress(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    labels: tf.Tensor,
    is_candidate: tf.Tensor,
    limit: tf.Tensor,
    most: tf.Tensor,
) -> tf.Tensor:
    """The kept indices of one sample."""

    def is_same_class(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.gather(labels, first)[:, None] == tf.gather(labels, second)

    def removals(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        """Whether each of the first boxes, if kept, removes each of the second."""
        ious = _ious(tf.gather(boxes, first), tf.gather(boxes, second))
        return is_same_class(first, second) & (tf.cast(ious, limit.dtype) > limit)

    def may_remove(block: tf.Tensor) -> tf.Tensor:
        if boxes.shape[-1] == 4:  # The exact answer costs no more.
            return removals(block, block)
        own = tf.gather(boxes, block)
        return is_same_class(block, block) & may_overlap(own[:, None], own[None])

    def decide_some(kept: tf.Tensor, undecided: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Both hold places in the ranking."""
        block = tf.gather(ranked, undecided[:_BLOCK])
        places = tf.range(tf.size(block))
        is_threatened = tf.reduce_any(may_remove(block) & (places[:, None] < places), 0)
        winners = tf.boolean_mask(undecided[:_BLOCK], ~is_threatened)
        rest = tf.concat(
            [tf.boolean_mask(undecided[:_BLOCK], is_threatened), undecided[_BLOCK:]], 0
        )
        is_removed = tf.reduce_any(removals(tf.gather(ranked, winners), tf.gather(ranked, rest)), 0)
        return tf.concat([kept, winners], 0), tf.boolean_mask(rest, ~is_removed)

    def needs_more(kept: tf.Tensor, undecided: tf.Tensor) -> tf.Tensor:
        """A box that ranks below an undecided one has no sure place in the result yet."""
        return (tf.size(undecided) > 0) & (
            tf.math.count_nonzero(kept < tf.reduce_min(undecided)) < most
        )

    candidates = tf.where(is_candidate)[:, 0]
    order = tf.argsort(tf.gather(scores, candidates), direction="DESCENDING", stable=True)
    ranked = tf.gather(candidates, order)
    # Padding has no area, so it neither removes a box nor is removed, and needs no comparing.
    can_clash = tf.gather((_areas(boxes) > 0) & (limit < 1), ranked)
    survivors, _ = tf.while_loop(
        needs_more,
        decide_some,
        (candidates[:0], tf.where(can_clash)[:, 0]),
        shape_invariants=(tf.TensorShape([None]), tf.TensorShape([None])),
    )
    survives = tf.math.unsorted_segment_sum(tf.ones_like(survivors), survivors, tf.size(ranked)) > 0
    return tf.boolean_mask(ranked, survives | ~can_clash)[:most]


def _areas(boxes: tf.Tensor) -> tf.Tensor:
    if boxes.shape[-1] != 4:
        return rotated_boxes(boxes, only_footprints=True).area
    sides = tf.nn.relu(boxes[:, 2:] - boxes[:, :2])
    return sides[:, 0] * sides[:, 1]


def _ious(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    if first.shape[-1] == 4:
        return sparse_ops_bbox_overlaps(first, second, mode="iou", aligned=False, offset=0)
    is_near = may_overlap(first[:, None], second[None])
    pairs = tf.where(is_near)
    a = rotated_boxes(tf.gather(first, pairs[:, 0]), only_footprints=True)
    b = rotated_boxes(tf.gather(second, pairs[:, 1]), only_footprints=True)
    shared = shared_area(a, b)
    ious = tf.math.divide_no_nan(shared, a.area + (b.area - shared))
    return tf.tensor_scatter_nd_update(tf.zeros_like(is_near, tf.float64), pairs, ious)
