from typing import Any

from tf_sparse_ops._graphs.own_rules import has_no_rule, works_row_by_row
from tf_sparse_ops._ops.grids.gelu import gelu
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def exact_gelu(x: Inputs) -> Any:
    return gelu(x.grid["features"])


RECORDS = [
    OpRecord("Gelu", [exact_gelu], works_row_by_row, instruction_sets=FLOAT_VECTORS),
    OpRecord(
        "GeluGrad",
        [exact_gelu],
        has_no_rule,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
    ),
]
