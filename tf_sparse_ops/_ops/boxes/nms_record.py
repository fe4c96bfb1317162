from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    has_no_rule,
)
from tf_sparse_ops._ops.boxes.rotated_overlaps_record import volumes
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord, waits


@waits(1)
def suppress_corners(x: Inputs) -> Any:
    return tso.nms(x.boxes, x.boxes[:, 3], 0.3)


@waits(1)
def suppress_a_batch_by_class(x: Inputs) -> Any:
    boxes = tf.stack([volumes(x), volumes(x)[::-1] + 0.25])
    classes = tf.cast(boxes[..., 0] > 5, tf.int64)
    return tso.nms(boxes, boxes[..., 1], 0.4, classes=classes, score_threshold=1, max_output=50)


RECORDS = [
    OpRecord(
        "Nms",
        [suppress_corners, suppress_a_batch_by_class],
        has_no_rule,
        instruction_sets=FLOAT_VECTORS,
        host_memory={"iou_threshold", "score_threshold", "max_output"},
        waits="Once, for the count of kept boxes",
    )
]
