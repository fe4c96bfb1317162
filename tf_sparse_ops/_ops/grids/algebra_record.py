from dataclasses import replace
from typing import Any

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    searched,
    site_rows,
)
from tf_sparse_ops._graphs.reach import (
    Known,
    Node,
    Numbers,
    Rows,
    RowSet,
    Sizes,
    Span,
    combined,
    joined,
)
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord, waits


@waits(2)
def add(x: Inputs) -> Any:
    return tso.add([x.grid, x.other_grid])


def append(x: Inputs) -> Any:
    return tso.append([x.grid, x.other_grid])


@waits(2)
def match(x: Inputs) -> Any:
    return tso.match(x.grid, x.other_grid)


@waits(1)
def prune(x: Inputs) -> Any:
    return tso.prune(x.grid, x.grid["coords"][:, 1] > 2)


def _prune(node: Node) -> list[Known]:
    coords = node.rows(1)
    sites = combined([coords, node.rows(3)])
    features = combined([site_rows(node, 0), sites])
    kept = Rows(RowSet(node.key, taken_from=coords.of), 0, sites.reach)
    return [
        replace(kept, reach=features.reach),
        replace(kept, frame=coords.frame, lists_sites=coords.lists_sites),
        replace(kept, numbers=Numbers(coords.of, Span())),
    ]


def _append_sites(node: Node) -> list[Known]:
    rows = joined([node.rows(index) for index in range(node.op.get_attr("N"))])
    return [replace(rows, lists_sites=False), Sizes()]  # The parts' sample indices have changed.


def _match(node: Node) -> list[Known]:
    return searched(node, 2)


RECORDS = [
    OpRecord(
        "AppendSites", [append], _append_sites, dtypes=[], host_memory={"shapes", "output_shape"}
    ),
    OpRecord(
        "Match",
        [match],
        _match,
        dtypes=[],
        host_memory={"shape", "other_shape"},
        waits="Once for each grid, to report a bad row",
    ),
    OpRecord("Prune", [prune], _prune, host_memory={"shape"}, waits="Once, for the count of sites"),
]
