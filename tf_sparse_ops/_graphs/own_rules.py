"""The rules for reach that several of our ops share, and the parts that the others are made of.

An op's record names its rule. A rule takes a `Node`, and returns what is known of each output.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from tf_sparse_ops._graphs.reach import (
    PAIRS_OTHER_ROWS,
    USES_ROW_NUMBERS,
    Count,
    Frame,
    Known,
    Node,
    Numbers,
    Rows,
    Span,
    Unbounded,
    combined,
    gathered,
    numbers_in,
    scattered,
    shape_of,
)

ReachRule = Callable[[Node], Sequence[Known]]


class OwnOp(Protocol):
    """What the reader of graphs needs of an op's record."""

    @property
    def reach(self) -> ReachRule: ...

    @property
    def takes_row_counts(self) -> bool: ...


def site_rows(node: Node, index: int) -> Rows:
    """An input that has a row for each site."""
    if node.rows(index).axis != 0:
        raise Unbounded(PAIRS_OTHER_ROWS)
    return combined([node.rows(index)])


def frame_of(node: Node, index: int, *, has_samples: bool = True) -> Frame:
    """Of positions `[..., rows, columns]`, whose first column may be the sample index."""
    rows, shape = node.rows(index), shape_of(node.op.inputs[index])
    if rows.frame is None or shape[-1] != has_samples + len(rows.frame.axes):
        raise Unbounded("takes positions that are not just the points, shifted and scaled")
    if rows.axis != len(shape) - 2:
        raise Unbounded("takes each point for a sample")
    return rows.frame


def require_count(node: Node, index: int, rows: Rows) -> None:
    if node.sizes(index).item() != Count(rows.of):
        raise Unbounded("places rows by numbers that were made for other points or sites")


def in_voxels(node: Node, bounds_index: int) -> Frame:
    low = node.constant(bounds_index)[0] if node.op.get_attr("has_bounds") else 0.0
    return frame_of(node, 0, has_samples=False).plus(-low).divided(node.constant(1))


def found_rows(positions: Rows, link: Span, sites: Rows) -> Rows:
    """Row numbers from a search. They also depend on which sites there are."""
    reach = positions.reach | (sites.reach + link)
    return Rows(positions.of, positions.axis, reach, numbers=Numbers(sites.of, link))


def searched(node: Node, sites_index: int) -> list[Known]:
    link = frame_of(node, 0).link_to(frame_of(node, sites_index))
    return [found_rows(node.rows(0), link, node.rows(sites_index))]


def require_fixed_weights(weights: list[Known]) -> None:
    if any(known is not None for known in weights):
        raise Unbounded("has weights that depend on the points")


def works_row_by_row(node: Node) -> list[Known]:
    """Any inputs after the features are weights or settings."""
    require_fixed_weights(node.inputs[1:])
    return [site_rows(node, 0)]


def gathers_rows(node: Node) -> list[Known]:
    """Any inputs after the features and the row numbers are `BlendRows`' weights."""
    features, numbers = site_rows(node, 0), numbers_in(node.rows(1))
    if numbers.column is not None:
        raise Unbounded(USES_ROW_NUMBERS)
    # Such a `site` names every row, so the op fails unless a grid with some of them has them all.
    if node.op.inputs[1].op.type == "SparseOps>Voxelize" and features.of.lies_in(numbers.into):
        features = replace(features, of=numbers.into)
    weights = [node.rows(index) for index in range(2, len(node.inputs))]
    return [combined([gathered(features, node.rows(1)), *weights])]


def scatters_rows(node: Node) -> list[Known]:
    count = (len(node.inputs) - 1) // 2  # So many values, as many row numbers, and a size.
    result = combined([scattered(node.rows(i), node.rows(count + i)) for i in range(count)])
    require_count(node, -1, result)
    return [result]


def convolves(node: Node) -> list[Known]:
    has_residual = node.op.type != "SparseOps>SparseConv" and node.op.get_attr("has_residual")
    residual = [site_rows(node, -1)] if has_residual else []
    require_fixed_weights([node.inputs[1], *node.inputs[4 : len(node.inputs) - len(residual)]])
    return [combined([gathered(site_rows(node, 0), node.rows(2)), *residual])]


def looks_at_a_whole_sample(node: Node) -> list[Known]:
    raise Unbounded("looks at a whole sample")


def has_no_rule(node: Node) -> list[Known]:
    raise Unbounded("is not known to keep distant points apart")
