from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops.catalogue.entry import GRADIENT_ONLY, Entry
from tf_sparse_ops.catalogue.inputs import Inputs


def overlaps_of_all_pairs(x: Inputs) -> Any:
    return tso.bbox_overlaps(x.boxes, x.boxes[::-1] + 0.25, "giou")


def overlaps_of_aligned_pairs(x: Inputs) -> Any:
    return tso.bbox_overlaps(x.boxes, x.boxes[::-1] + 0.25, "iou", aligned=True, offset=1)


def footprints(x: Inputs) -> tf.Tensor:
    """Any five numbers make a rotated box, so these borrow the corners' columns."""
    return tf.concat([x.boxes, x.boxes[:, :1]], 1)


def volumes(x: Inputs) -> tf.Tensor:
    return tf.concat([x.boxes[:, :3], x.boxes[:, 1:], x.boxes[:, :1]], 1)


def overlaps_of_all_footprints(x: Inputs) -> Any:
    return tso.rotated_overlaps(footprints(x), footprints(x)[::-1] + 0.25)


def overlaps_of_aligned_volumes(x: Inputs) -> Any:
    return tso.rotated_overlaps(volumes(x), volumes(x)[::-1] + 0.25, "diou", aligned=True)


def suppress_corners(x: Inputs) -> Any:
    return tso.nms(x.boxes, x.boxes[:, 3], 0.3)


def suppress_a_batch_by_class(x: Inputs) -> Any:
    boxes = tf.stack([volumes(x), volumes(x)[::-1] + 0.25])
    classes = tf.cast(boxes[..., 0] > 5, tf.int64)
    return tso.nms(boxes, boxes[..., 1], 0.4, classes=classes, score_threshold=1, max_output=50)


def find_the_boxes_of_points(x: Inputs) -> Any:
    return tso.points_in_boxes(tf.cast(x.points[0], x.dtype) * 4 - 4, footprints(x))


OVERLAPS = [overlaps_of_all_pairs, overlaps_of_aligned_pairs]
ROTATED_OVERLAPS = [overlaps_of_all_footprints, overlaps_of_aligned_volumes]

ENTRIES = [
    Entry("BboxOverlaps", OVERLAPS),
    Entry("BboxOverlapsGrad", OVERLAPS, not_portable=GRADIENT_ONLY),
    Entry("RotatedOverlaps", ROTATED_OVERLAPS),
    Entry("RotatedOverlapsGrad", ROTATED_OVERLAPS, not_portable=GRADIENT_ONLY),
    Entry(
        "Nms",
        [suppress_corners, suppress_a_batch_by_class],
        host_memory={"iou_threshold", "score_threshold", "max_output"},
    ),
    Entry("PointsInBoxes", [find_the_boxes_of_points], dtypes=[tf.float32, tf.float64]),
]
