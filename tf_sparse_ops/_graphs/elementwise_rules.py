"""Stock ops whose inputs broadcast against each other, and products, whose axes pair up alike."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf

from tf_sparse_ops._graphs.reach import (
    FIXES_A_COUNT,
    Frame,
    Known,
    Node,
    Rows,
    Unbounded,
    combined,
    shape_of,
    shared_frame,
)

_COPIES = ("Cast", "CheckNumerics", "EnsureShape", "Snapshot", "StopGradient")
_SUMS = ("Add", "AddV2", "BiasAdd")
_ARITHMETIC = (*_SUMS, "Sub", "Mul", "RealDiv", "DivNoNan", "FloorDiv", "Floor")
_OTHERS = """
    Abs Acos Acosh AddN Asin Asinh Atan Atan2 Atanh Ceil ClipByValue Cos Cosh Elu Equal Erf Erfc Exp
    Expm1 FloorMod Greater GreaterEqual IsFinite IsInf IsNan LeakyRelu Less LessEqual Log Log1p
    LogicalAnd LogicalNot LogicalOr Maximum Minimum MulNoNan Neg NotEqual OnesLike Pow Reciprocal
    Relu Relu6 Round Rsqrt Select SelectV2 Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square
    SquaredDifference Tan Tanh ZerosLike BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift
"""
ELEMENTWISE = {*_COPIES, *_ARITHMETIC, *_OTHERS.split()}

# The constant on the right, and on the left, with which a comparison asks only whether a row number
# is -1. The answer to that is the same in a tile.
_TESTS_FOR_NO_ROW = {
    "Equal": (-1, -1),
    "NotEqual": (-1, -1),
    "Greater": (-1, 0),
    "LessEqual": (-1, 0),
    "GreaterEqual": (0, -1),
    "Less": (0, -1),
}
_INTEGERS = (tf.int32, tf.int64)

Labels = Sequence[Hashable]  # One for each axis. Axes with equal labels pair up, as in `einsum`.


def _from_the_right(rank: int) -> list[Hashable]:
    return list(range(-rank, 0))


def _paired(node: Node, operands: Sequence[Labels], result: Labels) -> Rows:
    """All rows must lie along one label, which the result keeps, and no constant may vary along."""
    varying = {i: known for i, known in enumerate(node.inputs) if isinstance(known, Rows)}
    label, *others = {operands[index][rows.axis or 0] for index, rows in varying.items()}
    if others:
        raise Unbounded("pairs each row with every other")
    if label not in result:
        raise Unbounded("looks at a whole sample")
    for index, (tensor, labels) in enumerate(zip(node.op.inputs, operands, strict=True)):
        sizes = [size for size, own in zip(shape_of(tensor), labels, strict=True) if own == label]
        if len(sizes) > 1 or (index not in varying and sizes not in ([], [1])):
            raise Unbounded(FIXES_A_COUNT)
    return combined([replace(rows, axis=result.index(label)) for rows in varying.values()])


def elementwise(node: Node) -> list[Known]:
    kind = node.op.type
    if any(isinstance(known, Rows) and known.is_dense for known in node.inputs):
        return [_on_dense_maps(node)]
    if kind in _COPIES:
        return [_copied(node)]
    if kind in ("OnesLike", "ZerosLike") or _asks_if_there_is_a_row(node):
        inputs = [replace(k, numbers=None) if isinstance(k, Rows) else k for k in node.inputs]
        node = node._replace(inputs=inputs)

    labels = _from_the_right(len(shape_of(node.op.outputs[0])))
    operands = [_from_the_right(len(shape_of(tensor))) for tensor in node.op.inputs]
    is_channels_first = kind == "BiasAdd" and node.op.get_attr("data_format") == b"NCHW"
    if is_channels_first:
        operands[1] = labels[1:2]
    elif kind == "Select":  # Its condition lines up with the first axes.
        operands[0] = labels[: len(operands[0])]
    result = _paired(node, operands, labels)

    varying = [index for index, known in enumerate(node.inputs) if known is not None]
    if kind not in _ARITHMETIC or len(varying) > 1 or is_channels_first:
        return [result]
    frame = _moved(node, varying[0])
    return [replace(result, frame=frame and _rounded(node, frame))]


def _asks_if_there_is_a_row(node: Node) -> bool:
    if node.op.type not in _TESTS_FOR_NO_ROW or None not in node.inputs:
        return False
    index = node.inputs.index(None)
    if node.rows(1 - index).numbers is None:
        return False
    return bool(np.all(node.constant(index) == _TESTS_FOR_NO_ROW[node.op.type][1 - index]))


def _on_dense_maps(node: Node) -> Rows:
    """No map may be stretched over further cells."""
    maps = [known for known in node.inputs if isinstance(known, Rows)]
    if node.op.type in _COPIES:
        return maps[0]
    shape = shape_of(node.op.outputs[0])
    are_alike = all(rows.of.key == maps[0].of.key for rows in maps)
    for tensor, known in zip(node.op.inputs, node.inputs, strict=True):
        own = shape_of(tensor)
        if known is None:
            fits = None not in shape[1:-1] or set(own[1 - len(shape) : -1]) <= {1}
        else:
            fits = own[1:-1] == shape[1:-1] and (are_alike or None not in own[1:-1])
        if not fits or not all(rows.is_dense for rows in maps):
            raise Unbounded("broadcasts a dense map over other cells")
    rows = combined([replace(rows, of=maps[0].of) for rows in maps])
    return replace(rows, frame=shared_frame(maps))


def _copied(node: Node) -> Rows:
    rows, before, after = node.rows(0), node.op.inputs[0].dtype, node.op.outputs[0].dtype
    if before == after or (before in _INTEGERS and after in _INTEGERS):
        return rows
    result = combined([rows])
    if rows.frame is None or after not in (*_INTEGERS, tf.float32, tf.float64):
        return result
    frame = rows.frame.widened(-1, 1) if after.is_integer else rows.frame  # It truncates.
    return replace(result, frame=_rounded(node, frame))


def _moved(node: Node, index: int) -> Frame | None:
    """The frame of positions after arithmetic with a constant, or `None` if they have none."""
    kind, frame, positions = node.op.type, node.rows(index).frame, node.op.inputs[index]
    if frame is None or positions.dtype.size < 4:
        return None
    if kind == "Floor":
        return frame.widened(-1, 0)
    values = np.atleast_1d(node.constant(1 - index)).astype(np.float64)
    is_one_for_each_column = values.size == values.shape[-1] in (1, positions.shape[-1])
    if not is_one_for_each_column or not np.isfinite(values).all():
        return None
    if index == 1 and kind not in (*_SUMS, "Mul"):
        return None
    values = values.ravel()[-len(frame.axes) :]
    if kind in (*_SUMS, "Sub"):
        return frame.plus(-values if kind == "Sub" else values)
    if np.any(values <= 0):
        return None
    if kind == "FloorDiv":
        remainder = values - 1 if positions.dtype.is_integer else values
        return frame.widened(-remainder, 0).divided(values)
    return frame.divided(1 / values if kind == "Mul" else values)


def _rounded(node: Node, frame: Frame) -> Frame:
    """Far from the origin, float32 moves a position by a distance that matters."""
    if node.cloud is None or node.op.outputs[0].dtype != tf.float32:
        return frame
    largest = np.abs(node.cloud[:, frame.axes] - frame.origin).max(0) / frame.unit
    error = largest * np.finfo(np.float32).eps
    return frame.widened(-error, error)


def matrix_product(node: Node) -> list[Known]:
    names = ("transpose_a", "transpose_b") if node.op.type == "MatMul" else ("adj_x", "adj_y")
    left, right = (
        axes[::-1] if node.op.get_attr(name) else axes
        for axes, name in zip(("ij", "jk"), names, strict=True)
    )
    return [_contracted(node, f"...{left},...{right}->...ik")]


def einsum(node: Node) -> list[Known]:
    return [_contracted(node, node.op.get_attr("equation").decode())]


def _contracted(node: Node, equation: str) -> Rows:
    labels: list[Labels] = []
    terms = equation.replace("->", ",").split(",")
    for term, tensor in zip(terms, [*node.op.inputs, *node.op.outputs], strict=True):
        before, _, after = term.partition("...")
        unnamed = len(shape_of(tensor)) - len(before) - len(after)
        labels.append([*before, *_from_the_right(unnamed), *after])
    return _paired(node, labels[:-1], labels[-1])
