"""The ops of TensorFlow that are known to keep rows apart.

Rows lie along an axis whose size is unknown in the graph. An op may do anything along the others.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops.tiles.reach import (
    Frame,
    Known,
    Node,
    Rows,
    Span,
    Unbounded,
    combined,
    gathered,
    joined,
    scattered,
)

_COPIES = ("Cast", "CheckNumerics", "EnsureShape", "Identity", "Snapshot", "StopGradient")
_ARITHMETIC = ("Add", "AddV2", "Sub", "Mul", "RealDiv", "DivNoNan", "FloorDiv", "Floor")
_OTHER_ELEMENTWISE = """
    Abs AddN Atan Atan2 BiasAdd Ceil ClipByValue Cos Elu Equal Erf Erfc Exp Expm1 FloorMod Greater
    GreaterEqual IsFinite IsInf IsNan LeakyRelu Less LessEqual Log Log1p LogicalAnd LogicalNot
    LogicalOr Maximum Minimum MulNoNan Neg NotEqual OnesLike Pow Reciprocal Relu Relu6 Round Rsqrt
    Select SelectV2 Selu Sigmoid Sign Sin Softplus Softsign Sqrt Square SquaredDifference Tan Tanh
    ZerosLike
"""
ELEMENTWISE = {*_COPIES, *_ARITHMETIC, *_OTHER_ELEMENTWISE.split()}
_ALONG_AN_AXIS = "All Any ArgMax ArgMin Cumprod Cumsum Max Mean Min Prod ReverseV2 Sum"


def _shape_of(tensor: tf.Tensor) -> list[int | None]:
    if tensor.shape.rank is None:
        raise Unbounded("has a tensor of unknown rank")
    return tensor.shape.as_list()


def _require_channel_axes(tensor: tf.Tensor, axes: Any) -> None:
    if any(_shape_of(tensor)[axis] is None for axis in np.ravel(axes)):
        raise Unbounded("looks at a whole sample")


def _elementwise(node: Node) -> list[Known]:
    result = combined(node.inputs)
    dense = [known for known in node.inputs if isinstance(known, Rows) and known.is_dense]
    if dense:
        return [replace(joined(dense), reach=result.reach, is_dense=True)]
    if node.op.type in _COPIES:
        return [_copied(node)]
    varying = [index for index, known in enumerate(node.inputs) if known is not None]
    if node.op.type not in _ARITHMETIC or len(varying) > 1:
        return [result]
    rows = node.rows(varying[0])
    # `voxelize` adds 1 to row numbers, to reach past that of no row.
    link = rows.link if node.op.type in ("AddV2", "Sub") else None
    return [replace(result, frame=rows.frame and _moved(node, varying[0], rows.frame), link=link)]


def _copied(node: Node) -> Rows:
    rows, before, after = node.rows(0), node.op.inputs[0].dtype, node.op.outputs[0].dtype
    if rows.frame is None or before == after:
        return rows
    if after.size < 4:
        return replace(rows, frame=None)
    truncates = before.is_floating and after.is_integer
    return replace(rows, frame=rows.frame.widened(-1, 1)) if truncates else rows


def _moved(node: Node, index: int, frame: Frame) -> Frame | None:
    """The frame of positions after arithmetic with a constant, or `None` if they have none."""
    kind = node.op.type
    if kind == "Floor":
        return frame.widened(-1, 0)
    values = np.squeeze(node.constant(1 - index)).astype(np.float64)
    if values.ndim > 1 or (index == 1 and kind not in ("Add", "AddV2", "Mul")):
        return None
    values = values[-len(frame.axes) :] if values.ndim else values
    if kind in ("Add", "AddV2", "Sub"):
        return frame.plus(-values if kind == "Sub" else values)
    if np.any(values <= 0):
        return None
    if kind == "FloorDiv":
        remainder = values - 1 if node.op.inputs[0].dtype.is_integer else values
        return frame.widened(-remainder, 0).divided(values)
    return frame.divided(1 / values if kind == "Mul" else values)


def _along_axes(node: Node, axes: Any, index: int = 0) -> list[Known]:
    _require_channel_axes(node.op.inputs[index], axes)
    return [combined([node.inputs[index]])] * len(node.op.outputs)


def unpack(node: Node) -> list[Known]:
    return _along_axes(node, node.op.get_attr("axis"))


def concatenate(node: Node) -> list[Known]:
    parts = [node.rows(index) for index in range(len(node.inputs) - 1)]
    axis, rank = int(node.constant(-1)), len(_shape_of(node.op.outputs[0]))
    if node.op.type == "ConcatV2":  # Ours also joins the rows of grids, for `add` and `append`.
        _require_channel_axes(node.op.outputs[0], axis)
    if node.inputs[0] is None and len(parts) == 2 and parts[1].link is not None:
        return [parts[1]]  # `voxelize` puts a -1 in front of row numbers.
    return [combined(parts) if axis % rank == rank - 1 else joined(parts)]


def _reshape(node: Node) -> list[Known]:
    before, after = _shape_of(node.op.inputs[0]), _shape_of(node.op.outputs[0])
    readers = node.op.outputs[0].consumers()
    if after == [None, None] and [reader.type for reader in readers] == ["MatMul"]:
        after = [None, readers[0].inputs[1].shape[0]]  # `tf.tensordot` hides the width.
    if _row_size(before) != _row_size(after):
        raise Unbounded("mixes the values of different rows")
    return [node.rows(0) if before[-1:] == after[-1:] else replace(node.rows(0), frame=None)]


def _row_size(shape: list[Any]) -> int:
    return math.prod(shape[len(shape) - [*shape[::-1], None].index(None) :])


def _slice(node: Node) -> list[Known]:
    shape, rows = _shape_of(node.op.inputs[0]), node.rows(0)
    taken = _taken_of_each_axis(node, len(shape))
    if any(
        size is None and part != slice(None, None, 1)
        for size, part in zip(shape, taken, strict=True)
    ):
        raise Unbounded("takes only some rows, or reorders them")
    frame = rows.frame
    is_last_axis_kept = isinstance(taken[-1], slice) and len(_shape_of(node.op.outputs[0])) > 1
    if frame is None or shape[-1] != len(frame.axes) or not is_last_axis_kept:
        return [replace(rows, frame=None)]
    return [replace(rows, frame=frame.columns(taken[-1]))]


def _taken_of_each_axis(node: Node, rank: int) -> list[Any]:
    """A `StridedSlice` as Python's index: an int or a slice for each axis of the input."""
    index: list[Any] = []
    for place, (begin, end, step) in enumerate(zip(*map(node.constant, (1, 2, 3)), strict=True)):
        masks = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
        has = {mask: node.op.get_attr(f"{mask}_mask") >> place & 1 for mask in masks}
        if has["ellipsis"]:
            index.append(...)
        elif has["shrink_axis"]:
            index.append(begin)
        elif not has["new_axis"]:
            index.append(slice(None if has["begin"] else begin, None if has["end"] else end, step))
    if not any(part is ... for part in index):
        index.append(...)
    at = [part is ... for part in index].index(True)
    return [*index[:at], *[slice(None, None, 1)] * (rank - len(index) + 1), *index[at + 1 :]]


def _pad(node: Node) -> list[Known]:
    return _along_axes(node, np.flatnonzero(node.constant(1).any(1)))


def _gather(node: Node) -> list[Known]:
    if node.inputs[0] is None:  # As in an embedding.
        return [combined(node.inputs[1:2])]
    if node.inputs[1] is None and node.op.type == "GatherV2":
        return _along_axes(node, node.constant(2))
    return [gathered(node.rows(0), node.rows(1))]


def _product_with_weights(node: Node) -> list[Known]:
    if len(node.inputs) != 2 or None not in node.inputs:
        raise Unbounded("multiplies rows with one another")
    if None not in _shape_of(node.op.outputs[0]):
        raise Unbounded("looks at a whole sample")
    return [combined(node.inputs)]


RULES: dict[str, Callable[[Node], Sequence[Known]]] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **dict.fromkeys(_ALONG_AN_AXIS.split(), lambda node: _along_axes(node, node.constant(1))),
    **dict.fromkeys(("BatchMatMulV2", "Einsum", "MatMul"), _product_with_weights),
    **dict.fromkeys(("ExpandDims", "Reshape", "Squeeze"), _reshape),
    **dict.fromkeys(("GatherNd", "GatherV2", "ResourceGather"), _gather),
    **dict.fromkeys(("LogSoftmax", "Softmax"), lambda node: _along_axes(node, -1)),
    **dict.fromkeys(("Pad", "PadV2"), _pad),
    **dict.fromkeys(("OneHot", "Pack"), lambda node: [combined(node.inputs)]),
    **dict.fromkeys(("BroadcastTo", "Transpose"), lambda node: [combined(node.inputs[:1])]),
    "ConcatV2": concatenate,
    "ScatterNd": lambda node: [scattered(node.rows(1), node.rows(0))],
    "Split": lambda node: _along_axes(node, node.constant(0), 1),
    "SplitV": lambda node: _along_axes(node, node.constant(2)),
    "StridedSlice": _slice,
    "Tile": lambda node: _along_axes(node, np.flatnonzero(node.constant(1) != 1)),
    "Unpack": unpack,
    "Where": lambda node: [replace(combined(node.inputs), link=Span())],
}
