from typing import Any

from tf_sparse_ops._graphs.own_rules import has_no_rule, works_row_by_row
from tf_sparse_ops._ops.grids.layer_norm import layer_norm
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def norm_of_each_row(x: Inputs) -> Any:
    return layer_norm(x.grid["features"], x.vectors[0], x.vectors[1], epsilon=0.1)


RECORDS = [
    OpRecord(
        "LayerNorm",
        [norm_of_each_row],
        works_row_by_row,
        instruction_sets=FLOAT_VECTORS,
        host_memory={"epsilon"},
    ),
    OpRecord(
        "LayerNormGrad",
        [norm_of_each_row],
        has_no_rule,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
        host_memory={"epsilon"},
    ),
]
