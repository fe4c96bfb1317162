from typing import Any

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    has_no_rule,
    looks_at_a_whole_sample,
)
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def global_max(x: Inputs) -> Any:
    return tso.global_pool(x.grid, reduce="max")


def broadcast_means(x: Inputs) -> Any:
    return tso.broadcast(tso.global_pool(x.grid), x.other_grid)


RECORDS = [
    OpRecord(
        "GlobalPool",
        [global_max, broadcast_means],
        looks_at_a_whole_sample,
        instruction_sets=FLOAT_VECTORS,
        host_memory={"shape"},
    ),
    OpRecord("Broadcast", [broadcast_means], has_no_rule, host_memory={"shape"}),
]
