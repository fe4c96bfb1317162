"""How far each of our ops reaches. A rule returns what is known of each output."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tf_sparse_ops._graphs import stock_rules
from tf_sparse_ops._graphs.reach import (
    PAIRS_OTHER_ROWS,
    USES_ROW_NUMBERS,
    Count,
    Frame,
    Known,
    Node,
    Numbers,
    Rows,
    RowSet,
    Sizes,
    Span,
    Unbounded,
    combined,
    gathered,
    joined,
    numbers_in,
    on_same_rows,
    scattered,
    shape_of,
)
from tf_sparse_ops._ops.plumbing.geometry import Window
from tf_sparse_ops._ops.points.interpolate import ANCHORS

TAKE_COUNTS = ("FirstPoints", "ReducePoints", "ReverseRulebook", "ScatterRows", "Split")


def _features(node: Node, index: int) -> Rows:
    """An input that has a row for each site."""
    if node.rows(index).axis != 0:
        raise Unbounded(PAIRS_OTHER_ROWS)
    return combined([node.rows(index)])


def _frame(node: Node, index: int, *, has_samples: bool = True) -> Frame:
    """Of positions `[..., rows, columns]`, whose first column may be the sample index."""
    rows, shape = node.rows(index), shape_of(node.op.inputs[index])
    if rows.frame is None or shape[-1] != has_samples + len(rows.frame.axes):
        raise Unbounded("takes positions that are not just the points, shifted and scaled")
    if rows.axis != len(shape) - 2:
        raise Unbounded("takes each point for a sample")
    return rows.frame


def _require_count(node: Node, index: int, rows: Rows) -> None:
    if node.sizes(index).item() != Count(rows.of):
        raise Unbounded("places rows by numbers that were made for other points or sites")


def _in_voxels(node: Node, bounds_index: int) -> Frame:
    low = node.constant(bounds_index)[0] if node.op.get_attr("has_bounds") else 0.0
    return _frame(node, 0, has_samples=False).plus(-low).divided(node.constant(1))


def _sites_at(cells: Frame, sites: RowSet, node: Node) -> list[Known]:
    """The outputs `coords`, `shape` and `site`."""
    masks = [node.rows(-1)] if node.op.get_attr("has_mask") else []
    points = combined([node.rows(0), *masks])
    site = replace(points, numbers=Numbers(sites, cells.link_to(cells.anchored())))
    coords = replace(scattered(points, site), frame=cells.anchored(), lists_sites=True)
    return [coords, Sizes(), site]


def _voxelize(node: Node) -> list[Known]:
    if node.op.get_attr("has_row_splits"):
        raise Unbounded("cuts the points into samples by their order")
    return _sites_at(_in_voxels(node, 2).widened(-1, 0), RowSet(node.key), node)


def _from_coords(node: Node) -> list[Known]:
    listed, sites = node.rows(0), RowSet(node.key)
    if listed.lists_sites and not node.op.get_attr("has_mask"):
        # `add` makes the union of its grids' sites. If one grid has them all, the union is its own.
        parts = listed.of.parts
        sites = next((own for own in parts if all(part.lies_in(own) for part in parts)), sites)
    return _sites_at(_frame(node, 0, has_samples=listed.axis == 0), sites, node)


def _found(positions: Rows, link: Span, sites: Rows) -> Rows:
    """Row numbers from a search. They also depend on which sites there are."""
    reach = positions.reach | (sites.reach + link)
    return Rows(positions.of, positions.axis, reach, numbers=Numbers(sites.of, link))


def _search(node: Node, sites_index: int) -> list[Known]:
    link = _frame(node, 0).link_to(_frame(node, sites_index))
    return [_found(node.rows(0), link, node.rows(sites_index))]


def _corners(node: Node) -> list[Known]:
    anchor = ANCHORS[node.op.get_attr("anchor").decode()]
    link = _in_voxels(node, 4).widened(-1 - anchor, 1 - anchor).link_to(_frame(node, 2))
    samples = [node.rows(-1)] if node.op.get_attr("has_samples") else []
    found = _found(combined([node.rows(0), *samples]), link, node.rows(2))
    return [found, replace(found, numbers=None)]


def _window_of(node: Node) -> Window:
    attribute = node.op.get_attr
    return Window(
        attribute("size"),
        attribute("strides"),
        attribute("dilations"),
        attribute("padding").decode(),
        attribute("explicit_padding"),
        transposed=attribute("transposed"),
    )


def _taps_of(window: Window) -> Span:
    """The fine cells that a window covers, counted from `stride * coarse`."""
    # "same" padding depends on the extent's remainder by the stride. These are its two extremes.
    most, _ = window.fitted(np.ones(len(window.size), np.int64))
    least, _ = window.fitted(np.array(window.strides, np.int64))
    return Span(-most, window.spans() - 1 - least)


def _rulebook(node: Node) -> list[Known]:
    """A table counts as having its outputs' rows along axis 0, like the features that it makes."""
    window, source = _window_of(node), node.rows(0)
    taps, strides = _taps_of(window), np.array(window.strides)
    has_target = node.op.get_attr("has_target")
    is_in_place = not has_target or node.op.inputs[2] is node.op.inputs[0]
    if is_in_place and not np.any([taps.low, taps.high, strides - 1]):
        table = _found(source, Span(), source)  # It needs no frame, which a grid of points lacks.
        return [table, table, source, Sizes()]

    frame = _frame(node, 0)
    exact = frame.anchored()
    if window.transposed:
        output = exact.divided(1 / strides)
        link = -output.widened(taps.low, taps.high).link_to(output) + exact.link_to(frame)
    else:
        output = exact.divided(strides)
        link = exact.widened(taps.low, taps.high).link_to(frame)
    if has_target:
        table = _found(node.rows(2), _frame(node, 2).link_to(output) + link, source)
        return [table, table, node.rows(2), Sizes()]
    sites = Rows(RowSet(node.key), 0, source.reach + link, output, lists_sites=True)
    table = _found(sites, link, source)
    return [table, table, sites, Sizes()]


def _reverse_rulebook(node: Node) -> list[Known]:
    table = node.rows(0)
    inputs = scattered(replace(table, numbers=None), table)
    _require_count(node, 1, inputs)
    return [replace(inputs, numbers=Numbers(table.of, -numbers_in(table).link))] * 2


def _require_fixed_weights(weights: list[Known]) -> None:
    if any(known is not None for known in weights):
        raise Unbounded("has weights that depend on the points")


def _convolution(node: Node) -> list[Known]:
    has_residual = node.op.type != "SparseOps>SparseConv" and node.op.get_attr("has_residual")
    residual = [_features(node, -1)] if has_residual else []
    _require_fixed_weights([node.inputs[1], *node.inputs[4 : len(node.inputs) - len(residual)]])
    return [combined([gathered(_features(node, 0), node.rows(2)), *residual])]


def _gather(node: Node) -> list[Known]:
    """Any inputs after the features and the row numbers are `BlendRows`' weights."""
    features, numbers = _features(node, 0), numbers_in(node.rows(1))
    if numbers.column is not None:
        raise Unbounded(USES_ROW_NUMBERS)
    # Such a `site` names every row, so the op fails unless a grid with some of them has them all.
    if node.op.inputs[1].op.type == "SparseOps>Voxelize" and features.of.lies_in(numbers.into):
        features = replace(features, of=numbers.into)
    weights = [node.rows(index) for index in range(2, len(node.inputs))]
    return [combined([gathered(features, node.rows(1)), *weights])]


def _scatter(node: Node) -> list[Known]:
    count = (len(node.inputs) - 1) // 2  # So many values, as many row numbers, and a size.
    result = combined([scattered(node.rows(i), node.rows(count + i)) for i in range(count)])
    _require_count(node, -1, result)
    return [result]


def _split(node: Node) -> list[Known]:
    """Only `add` uses it, to cut `site` into its grids' shares."""
    site = node.rows(0)
    if node.sizes(1).tolist() != [Count(part) for part in site.of.parts]:
        raise Unbounded(PAIRS_OTHER_ROWS)
    return [replace(site, of=part) for part in site.of.parts]


def _check_grids(node: Node) -> list[Known]:
    count = node.op.get_attr("N")
    checked: list[Known] = []
    for index in range(count):
        features, coords = node.rows(index), node.rows(count + index)
        on_same_rows([_features(node, index), coords])
        first = node.rows(count)
        if node.op.get_attr("same_sites") and coords.of != first.of:
            # The op fails unless each row has the same position in both grids.
            link = _frame(node, count).link_to(_frame(node, count + index))
            features = gathered(features, _found(first, link, coords))
        checked.append(features)
    return checked


def _batch_norm(node: Node) -> list[Known]:
    if node.op.get_attr("training"):
        raise Unbounded("takes statistics of the whole batch")
    _require_fixed_weights(node.inputs[1:])
    return [_features(node, 0), None, None]


def _prune(node: Node) -> list[Known]:
    coords = node.rows(1)
    sites = combined([coords, node.rows(3)])
    features = combined([_features(node, 0), sites])
    kept = Rows(RowSet(node.key, taken_from=coords.of), 0, sites.reach)
    return [
        replace(kept, reach=features.reach),
        replace(kept, frame=coords.frame, lists_sites=coords.lists_sites),
        replace(kept, numbers=Numbers(coords.of, Span())),
    ]


def _to_dense(node: Node) -> list[Known]:
    reach = combined([_features(node, 0), node.rows(1)]).reach
    cells = RowSet(node.op.inputs[2].name, taken_from=node.rows(1).of)  # The key is its `shape`.
    dense = Rows(cells, None, reach, _frame(node, 1), lists_sites=node.rows(1).lists_sites)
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


def _append_sites(node: Node) -> list[Known]:
    rows = joined([node.rows(index) for index in range(node.op.get_attr("N"))])
    return [replace(rows, lists_sites=False), Sizes()]  # The parts' sample indices have changed.


def _voxel_offsets(node: Node) -> list[Known]:
    _require_fixed_weights(node.inputs[1:])
    return [combined([node.rows(0)])]


def _looks_at_a_whole_sample(node: Node) -> list[Known]:
    raise Unbounded("looks at a whole sample")


RULES: dict[str, Callable[[Node], Sequence[Known]]] = {
    "AppendSites": _append_sites,
    "BatchNorm": _batch_norm,
    "BlendRows": _gather,
    "CheckGrids": _check_grids,
    "Concat": stock_rules.concatenate,
    "Corners": _corners,
    "CurveCodes": _looks_at_a_whole_sample,
    # Its result is only ever merged on the same sites, which read all their points anyway.
    "FirstPoints": lambda node: node.inputs[:1],
    "FromCoords": _from_coords,
    "FromDense": _from_dense,
    "GatherRows": _gather,
    "GlobalPool": _looks_at_a_whole_sample,
    "Lookup": lambda node: _search(node, 1),
    "Match": lambda node: _search(node, 2),
    "PatchAttention": _looks_at_a_whole_sample,
    "Pool": _gather,
    "Prune": _prune,
    "QuantizedSparseConv": _convolution,
    "ReducePoints": _scatter,
    "ReverseRulebook": _reverse_rulebook,
    "Rulebook": _rulebook,
    "ScatterRows": _scatter,
    "SparseConv": _convolution,
    "SparseConvBatchNorm": _convolution,
    "Split": _split,
    "ToDense": _to_dense,
    "ToPoints": _gather,
    "Unpack": stock_rules.unpack,
    "Voxelize": _voxelize,
    "VoxelOffsets": _voxel_offsets,
}
