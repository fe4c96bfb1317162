"""The ops of TensorFlow that are known to keep rows apart.

An op may do anything along the axes that do not hold the rows. Its rule says where those then lie.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from tf_sparse_ops._graphs import elementwise_rules, index_rules
from tf_sparse_ops._graphs.reach import (
    PAIRS_OTHER_ROWS,
    USES_ROW_NUMBERS,
    Count,
    Known,
    Node,
    Rows,
    RowSet,
    Unbounded,
    combined,
    joined,
    shape_of,
)
from tf_sparse_ops._graphs.size_rules import index_of_slice, product, row_axis_in

TAKE_SIZES = ("BroadcastTo", "Reshape", "ScatterNd")


def _row_axis(node: Node, index: int = 0) -> int:
    axis = node.rows(index).axis
    assert axis is not None  # Only elementwise ops are given dense maps.
    return axis


def _channel_axes(node: Node, axes: Any, index: int = 0) -> set[int]:
    """`axes` of an input, counted from 0. The rows must lie along none of them."""
    rank = len(shape_of(node.op.inputs[index]))
    counted = {int(axis) % rank for axis in np.ravel(axes)}
    if _row_axis(node, index) in counted:
        raise Unbounded("looks at a whole sample")
    return counted


def _axis_without(node: Node, axes: Any) -> int:
    """Where the rows lie once `axes` are gone."""
    own = _row_axis(node)
    return own - sum(axis < own for axis in _channel_axes(node, axes))


def _axis_with(node: Node, new_axis: Any) -> int:
    """Where the rows lie once the output has gained an axis."""
    own = _row_axis(node)
    return own + (int(np.ravel(new_axis)[0]) % len(shape_of(node.op.outputs[0])) <= own)


def _along_axes(node: Node, axes: Any, index: int = 0) -> list[Known]:
    _channel_axes(node, axes, index)
    return [combined([node.rows(index)])] * len(node.op.outputs)


def _reduce(node: Node) -> list[Known]:
    if len(shape_of(node.op.outputs[0])) == len(shape_of(node.op.inputs[0])):
        return _along_axes(node, node.constant(1))
    return [replace(combined([node.rows(0)]), axis=_axis_without(node, node.constant(1)))]


def unpack(node: Node) -> list[Known]:
    axis = _axis_without(node, node.op.get_attr("axis"))
    return [replace(combined([node.rows(0)]), axis=axis)] * len(node.op.outputs)


def _pack(node: Node) -> list[Known]:
    rows = combined([node.rows(index) for index in range(len(node.inputs))])
    return [replace(rows, axis=_axis_with(node, node.op.get_attr("axis")))]


def _one_hot(node: Node) -> list[Known]:
    return [replace(combined([node.rows(0)]), axis=_axis_with(node, node.op.get_attr("axis")))]


def concatenate(node: Node) -> list[Known]:
    parts = [node.rows(index) for index in range(len(node.inputs) - 1)]
    axis = int(node.constant(-1)) % len(shape_of(node.op.outputs[0]))
    return [joined(parts) if axis == parts[0].axis else combined(parts)]


def _rearranged(node: Node, axis: int, keeps_columns: bool) -> Rows:
    """For the first input's values, with rows along `axis`. The columns are its last axis."""
    rows = node.rows(0)
    if not keeps_columns and rows.numbers is not None and rows.numbers.column is not None:
        raise Unbounded(USES_ROW_NUMBERS)
    return Rows(rows.of, axis, rows.reach, rows.frame if keeps_columns else None, rows.numbers)


def _reshaped(node: Node, axis: int) -> list[Rows]:
    before, after = shape_of(node.op.inputs[0])[-1], shape_of(node.op.outputs[0])[-1]
    return [_rearranged(node, axis, before is not None and before == after)]


def _squeeze(node: Node) -> list[Rows]:
    ones = [axis for axis, size in enumerate(shape_of(node.op.inputs[0])) if size == 1]
    return _reshaped(node, _axis_without(node, node.op.get_attr("squeeze_dims") or ones))


def _reshape(node: Node) -> list[Rows]:
    before, own, count = shape_of(node.op.inputs[0]), _row_axis(node), Count(node.rows(0).of)
    after = [
        given if fixed is None else fixed
        for given, fixed in zip(node.sizes(1), shape_of(node.op.outputs[0]), strict=True)
    ]
    # The elements are as many as before. So of the sizes ahead of the rows, the rows' count and the
    # sizes behind them, any two that stay prove that the third does.
    is_counted = count in after
    if is_counted or -1 in after:
        axis = after.index(count if is_counted else -1)
        sides = [(before[:own], after[:axis]), (before[own + 1 :], after[axis + 1 :])]
        kept = sum(None not in old and product(old) == product(new) for old, new in sides)
        if is_counted + kept >= 2:
            return _reshaped(node, axis)
    return _recut(node, before, after)


def _recut(node: Node, before: list[Any], after: list[Any]) -> list[Rows]:
    """A reshape that cuts each row into several, or joins those again.

    `Dense` does both, on a tensor such as `[B, P, k, C]`.
    """
    own, rows = _row_axis(node), node.rows(0)
    whole = rows.of.split_from or Count(rows.of)
    varying = [i for i, size in enumerate(after) if not isinstance(size, Integral) or size == -1]
    if len(varying) == 1 and before.count(None) == 1:
        axis = varying[0]
        row_size, piece_size = whole.factor * product(before[own + 1 :]), product(after[axis + 1 :])
        starts_alike = product(before[:own]) == product(after[:axis])
        if starts_alike and row_size and piece_size and row_size % piece_size == 0:
            pieces = RowSet.counted_by(Count(whole.of, int(row_size // piece_size)))
            return [replace(_reshaped(node, axis)[0], of=pieces)]
    raise Unbounded("mixes the values of different rows")


def _transpose(node: Node) -> list[Known]:
    order = (node.constant(1) % len(shape_of(node.op.inputs[0]))).tolist()
    return [_rearranged(node, order.index(_row_axis(node)), order[-1] == len(order) - 1)]


def _broadcast_to(node: Node) -> list[Rows]:
    shape = node.sizes(1)
    axis = _row_axis(node) + len(shape) - len(shape_of(node.op.inputs[0]))
    if row_axis_in(shape) != axis or shape[axis] != Count(node.rows(0).of):
        raise Unbounded(PAIRS_OTHER_ROWS)
    return _reshaped(node, axis)


def _slice(node: Node) -> list[Known]:
    rows, index = node.rows(0), index_of_slice(node)
    places = [place for place, part in enumerate(index) if part is not None]  # Of the input's axes.
    if index[places[_row_axis(node)]] not in (slice(None, None, 1), slice(0, None, 1)):
        raise Unbounded("takes only some rows, or reorders them")
    axis = sum(not isinstance(part, int) for part in index[: places[_row_axis(node)]])
    width, columns = shape_of(node.op.inputs[0])[-1], index[places[-1]]
    if rows.numbers is not None and rows.numbers.column is not None and isinstance(columns, int):
        has_numbers = columns % width == rows.numbers.column
        numbers = rows.numbers._replace(column=None) if has_numbers else None
        return [Rows(rows.of, axis, rows.reach, numbers=numbers)]
    result = _rearranged(node, axis, index[-1] == slice(None, None, 1))
    if rows.frame is not None and width == len(rows.frame.axes) and isinstance(index[-1], slice):
        return [replace(result, frame=rows.frame.columns(columns))]
    return [result]


def _convolution(node: Node) -> list[Known]:
    """The window must be one row long, as that of `Conv1D(n, 1)` is."""
    layout, axis = node.op.get_attr("data_format").decode(), _row_axis(node)
    if node.inputs[1] is not None or len(layout) != len(shape_of(node.op.inputs[0])):
        raise Unbounded("is not known to keep distant points apart")
    spatial = [letter for letter in layout if letter not in "NC"]
    window = {"N": 1, **dict(zip(spatial, shape_of(node.op.inputs[1]), strict=False))}
    is_explicit = node.op.get_attr("padding") == b"EXPLICIT"
    padding = node.op.get_attr("explicit_paddings")[2 * axis : 2 * axis + 2] if is_explicit else []
    if window.get(layout[axis]) != 1 or node.op.get_attr("strides")[axis] != 1 or any(padding):
        raise Unbounded("mixes rows that follow each other, wherever their points lie")
    return [combined([node.rows(0)])]


RULES: dict[str, Callable[[Node], Sequence[Known]]] = {
    **dict.fromkeys(elementwise_rules.ELEMENTWISE, elementwise_rules.elementwise),
    **dict.fromkeys(("All", "Any", "ArgMax", "ArgMin", "Max", "Mean", "Min"), _reduce),
    **dict.fromkeys(("Prod", "Sum"), _reduce),
    **dict.fromkeys(("BatchMatMulV2", "BatchMatMulV3", "MatMul"), elementwise_rules.matrix_product),
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative"), _convolution),
    **dict.fromkeys(
        ("Cumprod", "Cumsum", "ReverseV2"), lambda node: _along_axes(node, node.constant(1))
    ),
    **dict.fromkeys(("GatherV2", "ResourceGather"), index_rules.gather),
    **dict.fromkeys(("LogSoftmax", "Softmax", "TopKV2"), lambda node: _along_axes(node, -1)),
    **dict.fromkeys(
        ("Pad", "PadV2"), lambda node: _along_axes(node, np.flatnonzero(node.constant(1).any(1)))
    ),
    "Bitcast": lambda node: [combined([node.rows(0)])],
    "BroadcastTo": _broadcast_to,
    "ConcatV2": concatenate,
    "Einsum": elementwise_rules.einsum,
    "ExpandDims": lambda node: _reshaped(node, _axis_with(node, node.constant(1))),
    "GatherNd": index_rules.gather_nd,
    "OneHot": _one_hot,
    "Pack": _pack,
    "Reshape": _reshape,
    "ScatterNd": index_rules.scatter_nd,
    "Split": lambda node: _along_axes(node, node.constant(0), 1),
    "SplitV": lambda node: _along_axes(node, node.constant(2)),
    "Squeeze": _squeeze,
    "StridedSlice": _slice,
    "Tile": lambda node: _along_axes(node, np.flatnonzero(node.constant(1) != 1)),
    "Transpose": _transpose,
    "Unpack": unpack,
    "Where": index_rules.where,
}
