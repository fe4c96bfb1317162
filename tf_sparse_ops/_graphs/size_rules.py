"""Follows sizes through a graph, to prove that a new shape leaves every row whole."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._graphs.reach import (
    FIXES_A_COUNT,
    USES_A_COUNT,
    Count,
    Known,
    Node,
    Rows,
    Sizes,
    Unbounded,
    shape_of,
)

MEASURES = ("Rank", "Shape", "ShapeN", "Size")


def measured(node: Node) -> list[Known]:
    """The rule of `MEASURES`, which read no values."""
    results: list[Known] = []
    for tensor, known in zip(node.op.inputs, node.inputs, strict=True):
        sizes: Any = shape_of(tensor)
        if isinstance(known, Rows) and known.axis is not None:
            sizes[known.axis] = Count(known.of)
        if node.op.type == "Rank":
            sizes = len(sizes)
        elif node.op.type == "Size":
            sizes = product(sizes)
        is_dense = isinstance(known, Rows) and known.is_dense
        results.append(Sizes(not is_dense, np.array(sizes, object)))
    return results


def product(sizes: Sequence[Any]) -> Any:
    """An int, a `Count`, or `None` if it is neither."""
    try:
        return np.prod(np.array(sizes, object))
    except TypeError:
        return None


def index_of_slice(node: Node) -> list[Any]:
    """A `StridedSlice` as Python's index, with any ellipsis written out."""
    index: list[Any] = []
    for place, (begin, end, step) in enumerate(zip(*map(node.constant, (1, 2, 3)), strict=True)):
        masks = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
        has = {mask: node.op.get_attr(f"{mask}_mask") >> place & 1 for mask in masks}
        if has["ellipsis"]:
            index.append(...)
        elif has["new_axis"]:
            index.append(None)
        elif has["shrink_axis"]:
            index.append(int(begin))
        else:
            index.append(slice(None if has["begin"] else begin, None if has["end"] else end, step))
    if ... not in index:
        index.append(...)
    at, named = index.index(...), sum(part not in (None, ...) for part in index)
    others = [slice(None, None, 1)] * (len(shape_of(node.op.inputs[0])) - named)
    return [*index[:at], *others, *index[at + 1 :]]


def row_axis_in(shape: np.ndarray) -> int:
    """Of a shape that has the rows of one set along one axis, and fixed sizes along the others."""
    varying = [axis for axis, size in enumerate(shape) if not isinstance(size, int | np.integer)]
    if not varying:
        raise Unbounded(FIXES_A_COUNT)
    size = shape[varying[0]]
    if len(varying) > 1 or not isinstance(size, Count) or size.factor != 1:
        raise Unbounded(USES_A_COUNT)
    return varying[0]


def _filled(shape: np.ndarray, values: tf.Tensor) -> Rows:
    """For a constant that is broadcast to `shape`."""
    axis = row_axis_in(shape)
    if ([1] * len(shape) + shape_of(values))[axis - len(shape)] != 1:
        raise Unbounded(FIXES_A_COUNT)
    return Rows(shape[axis].of, axis)


def _operands(node: Node, count: int) -> list[np.ndarray]:
    return [node.sizes(index) for index in range(count)]


_ARITHMETIC: dict[str, Callable[[Node], Any]] = {
    "Cast": lambda node: node.sizes(0),
    "ConcatV2": lambda node: np.concatenate(
        _operands(node, len(node.inputs) - 1), node.constant(-1)
    ),
    "GatherV2": lambda node: np.take(node.sizes(0), node.constant(1), node.constant(2)),
    "Mul": lambda node: node.sizes(0) * node.sizes(1),
    "Pack": lambda node: np.stack(_operands(node, len(node.inputs)), node.op.get_attr("axis")),
    "Prod": lambda node: np.prod(
        node.sizes(0), tuple(np.ravel(node.constant(1))), keepdims=node.op.get_attr("keep_dims")
    ),
    "Reshape": lambda node: node.sizes(0).reshape(node.constant(1)),
    "StridedSlice": lambda node: node.sizes(0)[tuple(index_of_slice(node))],
}


def computed(node: Node) -> list[Known]:
    """The rule of any op that takes sizes, and no rows."""
    kind, outputs = node.op.type, node.op.outputs
    counts_rows = any(isinstance(known, Sizes) and known.counts_rows for known in node.inputs)
    if counts_rows and kind in ("Fill", "BroadcastTo"):
        shape, values = (0, 1) if kind == "Fill" else (1, 0)
        if node.inputs[values] is None:
            return [_filled(node.sizes(shape), node.op.inputs[values])]
    try:
        if kind == "Unpack":
            parts = np.moveaxis(node.sizes(0), node.op.get_attr("axis"), 0)
            return [Sizes(counts_rows, np.array(part, object)) for part in parts]
        if kind in _ARITHMETIC and outputs[0].dtype in (tf.int32, tf.int64):
            return [Sizes(counts_rows, np.array(_ARITHMETIC[kind](node), object))]
    except (Unbounded, TypeError):  # Some size is not known, or two counts were multiplied.
        pass
    return [Sizes(counts_rows)] * len(outputs)
