from typing import Any

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    has_no_rule,
)
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def overlaps_of_all_pairs(x: Inputs) -> Any:
    return tso.bbox_overlaps(x.boxes, x.boxes[::-1] + 0.25, "giou")


def overlaps_of_aligned_pairs(x: Inputs) -> Any:
    return tso.bbox_overlaps(x.boxes, x.boxes[::-1] + 0.25, "iou", aligned=True, offset=1)


OVERLAPS = [overlaps_of_all_pairs, overlaps_of_aligned_pairs]

RECORDS = [
    OpRecord(
        "BboxOverlaps", OVERLAPS, has_no_rule, instruction_sets=FLOAT_VECTORS, has_xla_kernel=True
    ),
    OpRecord(
        "BboxOverlapsGrad",
        OVERLAPS,
        has_no_rule,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
        has_xla_kernel=True,
    ),
]
