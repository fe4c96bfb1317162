from typing import Any

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    gathers_rows,
    has_no_rule,
)
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord, waits


@waits(1)
def max_pool(x: Inputs) -> Any:
    return tso.max_pool(x.grid, 2)


@waits(1)
def avg_pool(x: Inputs) -> Any:
    return tso.avg_pool(x.grid, 2)


POOLINGS = [max_pool, avg_pool]

RECORDS = [
    OpRecord("Pool", POOLINGS, gathers_rows, instruction_sets=FLOAT_VECTORS),
    OpRecord(
        "PoolGrad", POOLINGS, has_no_rule, only_for_training=True, instruction_sets=FLOAT_VECTORS
    ),
]
