"""How far each of our ops reaches. A rule returns what is known of each output."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tf_sparse_ops.ops.plumbing.geometry import Window
from tf_sparse_ops.ops.points.interpolate import ANCHORS
from tf_sparse_ops.tiles import stock_rules
from tf_sparse_ops.tiles.reach import (
    Frame,
    Known,
    Node,
    Rows,
    Sizes,
    Span,
    Unbounded,
    as_rows,
    combined,
    gathered,
    joined,
    scattered,
)


def _in_voxels(node: Node, bounds_index: int) -> Frame:
    low = node.constant(bounds_index)[0] if node.op.get_attr("has_bounds") else 0.0
    return node.frame(0).plus(-low).divided(node.constant(1))


def _sites_at(cells: Frame, node: Node) -> list[Known]:
    """The outputs `coords`, `shape` and `site`."""
    masks = node.inputs[-1:] if node.op.get_attr("has_mask") else []
    points = combined([node.inputs[0], *masks])
    site = replace(points, link=cells.link_to(cells))
    return [replace(scattered(points, site), frame=cells.anchored()), Sizes(), site]


def _voxelize(node: Node) -> list[Known]:
    return _sites_at(_in_voxels(node, 2).widened(-1, 0), node)


def _numbers_of(positions: Rows, link: Span, sites: Rows) -> Rows:
    """Row numbers from a search. They also depend on which sites there are."""
    return Rows(positions.reach | (sites.reach + link), link=link)


def _search(node: Node, sites_index: int) -> list[Known]:
    link = node.frame(0).link_to(node.frame(sites_index))
    return [_numbers_of(node.rows(0), link, node.rows(sites_index))]


def _corners(node: Node) -> list[Known]:
    anchor = ANCHORS[node.op.get_attr("anchor").decode()]
    link = _in_voxels(node, 4).widened(-1 - anchor, 1 - anchor).link_to(node.frame(2))
    numbers = _numbers_of(node.rows(0), link, node.rows(2))
    return [numbers, Rows(numbers.reach)]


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
    window, source = _window_of(node), node.rows(0)
    taps, strides = _taps_of(window), np.array(window.strides)
    has_target = node.op.get_attr("has_target")
    is_in_place = not has_target or node.op.inputs[2] is node.op.inputs[0]
    if is_in_place and not np.any([taps.low, taps.high, strides - 1]):
        table = Rows(source.reach, link=Span())  # It needs no frame, which a grid of points lacks.
        return [table, table, source, Sizes()]

    frame = node.frame(0)
    if window.transposed:
        output = frame.divided(1 / strides)
        link = -output.widened(taps.low, taps.high).link_to(output)
    else:
        output = frame.divided(strides)
        link = frame.widened(taps.low, taps.high).link_to(frame)
    if not has_target:
        table = Rows(source.reach + link, link=link)
        return [table, table, Rows(table.reach, output), Sizes()]
    table = _numbers_of(node.rows(2), node.frame(2).link_to(output) + link, source)
    return [table, table, node.rows(2), Sizes()]


def _reverse_rulebook(node: Node) -> list[Known]:
    table = node.rows(0)
    assert table.link is not None
    return [replace(scattered(table, table), link=-table.link)] * 2


def _convolution(node: Node) -> list[Known]:
    has_residual = node.op.type != "SparseOps>SparseConv" and node.op.get_attr("has_residual")
    residual = node.inputs[-1:] if has_residual else []
    weights = [node.inputs[1], *node.inputs[4 : len(node.inputs) - len(residual)]]
    if any(known is not None for known in weights):
        raise Unbounded("has weights that depend on the points")
    return [combined([gathered(node.rows(0), node.rows(2)), *residual])]


def _gather(node: Node) -> list[Known]:
    return [combined([gathered(node.rows(0), node.rows(1))])]


def _scatter_rows(node: Node) -> list[Known]:
    count = node.op.get_attr("N")
    return [combined(scattered(node.rows(i), node.rows(count + i)) for i in range(count))]


def _batch_norm(node: Node) -> list[Known]:
    if node.op.get_attr("training"):
        raise Unbounded("takes statistics of the whole batch")
    return [combined(node.inputs), None, None]


def _prune(node: Node) -> list[Known]:
    sites = combined([node.rows(1), node.rows(3)])
    features = combined([node.rows(0), sites])
    return [features, replace(sites, frame=node.rows(1).frame), replace(sites, link=Span())]


def _to_dense(node: Node) -> list[Known]:
    dense = replace(combined(node.inputs[:2]), frame=node.frame(1), is_dense=True)
    return [dense, None]


def _from_dense(node: Node) -> list[Known]:
    if not node.rows(0).is_dense:
        raise Unbounded("takes a tensor that `to_dense` did not make")
    offset = node.constant(2) if node.op.get_attr("has_offset") else 0
    features = combined(node.inputs[:2])
    return [features, replace(features, frame=node.frame(0).plus(offset)), None, Sizes()]


def _append_sites(node: Node) -> list[Known]:
    return [joined([as_rows(known) for known in node.inputs[: node.op.get_attr("N")]]), Sizes()]


def _looks_at_a_whole_sample(node: Node) -> list[Known]:
    raise Unbounded("looks at a whole sample")


RULES: dict[str, Callable[[Node], Sequence[Known]]] = {
    "AppendSites": _append_sites,
    "BatchNorm": _batch_norm,
    "BlendRows": _gather,
    "CheckGrids": lambda node: node.inputs[: node.op.get_attr("N")],
    "Concat": stock_rules.concatenate,
    "Corners": _corners,
    "CurveCodes": _looks_at_a_whole_sample,
    # Its result is only ever merged on the same sites, which read all their points anyway.
    "FirstPoints": lambda node: node.inputs[:1],
    "FromCoords": lambda node: _sites_at(node.frame(0), node),
    "FromDense": _from_dense,
    "GatherRows": _gather,
    "GlobalPool": _looks_at_a_whole_sample,
    "Lookup": lambda node: _search(node, 1),
    "Match": lambda node: _search(node, 2),
    "PatchAttention": _looks_at_a_whole_sample,
    "Pool": _gather,
    "Prune": _prune,
    "QuantizedSparseConv": _convolution,
    "ReducePoints": lambda node: [scattered(node.rows(0), node.rows(1))],
    "ReverseRulebook": _reverse_rulebook,
    "Rulebook": _rulebook,
    "ScatterRows": _scatter_rows,
    "SparseConv": _convolution,
    "SparseConvBatchNorm": _convolution,
    "Split": lambda node: node.inputs[:1] * len(node.op.outputs),  # Only `add` uses it.
    "ToDense": _to_dense,
    "ToPoints": _gather,
    "Unpack": stock_rules.unpack,
    "Voxelize": _voxelize,
    "VoxelOffsets": lambda node: [combined(node.inputs)],
}
