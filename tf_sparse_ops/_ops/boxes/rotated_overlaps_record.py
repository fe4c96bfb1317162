from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    has_no_rule,
)
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def footprints(x: Inputs) -> tf.Tensor:
    """Any five numbers make a rotated box, so these borrow the corners' columns."""
    return tf.concat([x.boxes, x.boxes[:, :1]], 1)


def volumes(x: Inputs) -> tf.Tensor:
    return tf.concat([x.boxes[:, :3], x.boxes[:, 1:], x.boxes[:, :1]], 1)


def overlaps_of_all_footprints(x: Inputs) -> Any:
    return tso.rotated_overlaps(footprints(x), footprints(x)[::-1] + 0.25)


def overlaps_of_aligned_volumes(x: Inputs) -> Any:
    return tso.rotated_overlaps(volumes(x), volumes(x)[::-1] + 0.25, "diou", aligned=True)


OVERLAPS = [overlaps_of_all_footprints, overlaps_of_aligned_volumes]

RECORDS = [
    OpRecord(
        "RotatedOverlaps",
        OVERLAPS,
        has_no_rule,
        instruction_sets=FLOAT_VECTORS,
        has_xla_kernel=True,
    ),
    OpRecord(
        "RotatedOverlapsGrad", OVERLAPS, has_no_rule, only_for_training=True, has_xla_kernel=True
    ),
]
