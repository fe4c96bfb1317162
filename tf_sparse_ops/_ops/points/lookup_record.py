from typing import Any

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    searched,
)
from tf_sparse_ops._graphs.reach import Known, Node
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord, waits


def look_up(x: Inputs) -> Any:
    return tso.lookup(x.grid, x.other_grid["coords"])


@waits(2)
def onto_a_target(x: Inputs) -> Any:
    return tso.voxelize(x.points, x.features, 0.5, target=x.grid)


def _lookup(node: Node) -> list[Known]:
    return searched(node, 1)


RECORDS = [OpRecord("Lookup", [look_up, onto_a_target], _lookup, dtypes=[], host_memory={"shape"})]
