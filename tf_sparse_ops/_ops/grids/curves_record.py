from typing import Any

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    looks_at_a_whole_sample,
)
from tf_sparse_ops._ops.grids.attention_record import attend_within_patches
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord, waits


@waits(1)
def hilbert_codes(x: Inputs) -> Any:
    return tso.curve_codes(x.grid, "hilbert-trans", depth=12)


RECORDS = [
    OpRecord(
        "CurveCodes",
        [hilbert_codes, attend_within_patches],
        looks_at_a_whole_sample,
        dtypes=[],
        host_memory={"shape"},
        waits="Once, for the depth and any bad row",
    ),
    OpRecord("CurveOrder", [attend_within_patches], looks_at_a_whole_sample, dtypes=[]),
]
