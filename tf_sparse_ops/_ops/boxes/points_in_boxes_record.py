from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    has_no_rule,
)
from tf_sparse_ops._ops.boxes.rotated_overlaps_record import footprints
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord


def find_the_boxes_of_points(x: Inputs) -> Any:
    return tso.points_in_boxes(tf.cast(x.points[0], x.dtype) * 4 - 4, footprints(x))


RECORDS = [
    OpRecord(
        "PointsInBoxes", [find_the_boxes_of_points], has_no_rule, dtypes=[tf.float32, tf.float64]
    )
]
