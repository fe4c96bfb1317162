from dataclasses import replace
from typing import Any

import numpy as np

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    frame_of,
    site_rows,
)
from tf_sparse_ops._graphs.reach import (
    Known,
    Node,
    Rows,
    RowSet,
    Sizes,
    Unbounded,
    combined,
)
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord, waits


@waits(1)
def to_dense(x: Inputs) -> Any:
    return tso.to_dense(x.grid)


@waits(2)
def from_dense(x: Inputs) -> Any:
    return tso.from_dense(tso.to_dense(x.grid), offset=0, shape=x.grid["shape"])


def _to_dense(node: Node) -> list[Known]:
    reach = combined([site_rows(node, 0), node.rows(1)]).reach
    cells = RowSet(node.op.inputs[2].name, taken_from=node.rows(1).of)  # The key is its `shape`.
    dense = Rows(cells, None, reach, frame_of(node, 1), lists_sites=node.rows(1).lists_sites)
    return [dense, Sizes(counts_rows=True)]


def _from_dense(node: Node) -> list[Known]:
    dense = node.rows(0)
    if not dense.is_dense:
        raise Unbounded("takes a tensor that `to_dense` did not make")
    if dense.frame is None:
        raise Unbounded("takes a sum of maps whose voxels differ")
    offset = node.constant(2) if node.op.get_attr("has_offset") else 0
    adds_no_site = node.constant(1) >= 0 and dense.lists_sites and not np.any(offset)
    sites = RowSet(node.key, taken_from=dense.of.taken_from if adds_no_site else None)
    features = Rows(sites, 0, dense.reach)
    coords = replace(features, frame=dense.frame.plus(offset), lists_sites=True)
    return [features, coords, Sizes(counts_rows=True), Sizes()]


RECORDS = [
    OpRecord(
        "ToDense", [to_dense], _to_dense, host_memory={"shape"}, waits="Once, to report a bad row"
    ),
    OpRecord(
        "FromDense",
        [from_dense],
        _from_dense,
        host_memory={"threshold", "offset", "given_shape", "shape"},
        waits="Once, for the count of sites",
    ),
]
