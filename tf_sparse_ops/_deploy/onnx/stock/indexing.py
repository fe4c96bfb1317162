"""Ops that read or write at indices.

ONNX counts a negative index from the end, where TensorFlow refuses it. So these rules check the
indices themselves. They work on a matrix of rows, which has one form for every rank and batch.
"""

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Untranslatable, Value
from tf_sparse_ops._deploy.onnx.stock.rules import (
    Node,
    Rules,
    as_vector,
    filled,
    joined,
    product,
    reshaped,
    select,
    sizes_of,
)

RULES = Rules()


def _checked(g: Builder, indices: Value, limits: Value) -> Value:
    wide = g.cast(indices, np.int64)
    g.require(g.And(g.GreaterOrEqual(wide, 0), g.Less(wide, limits)), "An index is out of range.")
    return wide


def _as_rows(g: Builder, x: Value, leading: int) -> Value:
    """The first `leading` axes become one, and so do the others."""
    return reshaped(
        g, x, product(g, sizes_of(g, x, 0, leading)), product(g, sizes_of(g, x, leading))
    )


def _row_numbers(g: Builder, indices: Value, sizes: Value) -> tuple[Value, int]:
    """For indices `[..., depth]` into a tensor of these sizes. Also returns the depth."""
    depth = indices.shape[-1] if indices.shape else None
    if not depth:
        raise Untranslatable("needs a known, positive size for the last axis of its indices")
    wide = _checked(g, indices, g.Slice(sizes, [0], [depth]))
    rows = g.Gather(wide, g.constant(0), axis=-1)
    for axis in range(1, depth):
        place = g.constant(axis)
        rows = g.Add(g.Mul(rows, g.Gather(sizes, place)), g.Gather(wide, place, axis=-1))
    return rows, depth


def _scattered(g: Builder, into: Value, rows: Value, updates: Value, reduction: str) -> Value:
    """`into` is a matrix. `updates` has one of its rows for each of `rows`, of any shape."""
    count = g.Reshape(g.Size(rows), [1])
    updates = reshaped(g, updates, count, sizes_of(g, into, 1))
    places = g.Expand(reshaped(g, rows, count, [1]), g.Shape(updates))
    return g.ScatterElements(into, places, updates, axis=0, reduction=reduction)


@RULES.of("GatherV2")
def _gather(g: Builder, node: Node) -> Value:
    x, indices, given_axis = node.inputs
    axis, batch = given_axis.known() % x.rank, node.attrs["batch_dims"]
    batch += indices.rank if batch < 0 else 0
    size = g.Gather(g.Shape(x), g.constant(axis))
    wide = _checked(g, indices, size)
    if batch == 0:
        return g.Gather(x, wide, axis=axis)
    if axis != batch:
        raise Untranslatable("has no translation for an `axis` beyond `batch_dims`")
    batch_sizes = sizes_of(g, x, 0, batch)
    g.require(
        g.Equal(batch_sizes, sizes_of(g, wide, 0, batch)), "The batch axes of a gather differ."
    )
    samples = g.Range(0, g.Squeeze(product(g, batch_sizes)), 1)
    starts = reshaped(g, g.Mul(samples, size), batch_sizes, [1] * (indices.rank - batch))
    rows = g.Gather(_as_rows(g, x, batch + 1), g.Add(wide, starts))
    return reshaped(g, rows, g.Shape(wide), sizes_of(g, x, batch + 1))


@RULES.of("GatherNd")
def _gather_nd(g: Builder, node: Node) -> Value:
    x, indices = node.inputs
    rows, depth = _row_numbers(g, indices, g.Shape(x))
    return reshaped(g, g.Gather(_as_rows(g, x, depth), rows), g.Shape(rows), sizes_of(g, x, depth))


_REDUCTIONS = {
    "ScatterNd": "add",
    "TensorScatterAdd": "add",
    "TensorScatterMax": "max",
    "TensorScatterMin": "min",
    "TensorScatterUpdate": "none",
}


@RULES.of(*_REDUCTIONS)
def _scatter_nd(g: Builder, node: Node) -> Value:
    if node.op == "ScatterNd":
        indices, updates, sizes = node.inputs
        x = filled(g, 0, node.dtype, as_vector(g, sizes))
    else:
        x, indices, updates = node.inputs
    rows, depth = _row_numbers(g, indices, g.Shape(x))
    matrix = _scattered(g, _as_rows(g, x, depth), rows, updates, _REDUCTIONS[node.op])
    return reshaped(g, matrix, g.Shape(x))


@RULES.of("UnsortedSegmentSum", "UnsortedSegmentMax", "UnsortedSegmentMin")
def _merge_segments(g: Builder, node: Node) -> Value:
    """Negative ids are left out. They go to a spare row at the end."""
    x, ids, count = node.inputs[0], node.inputs[1], as_vector(g, node.inputs[2])
    limits = np.finfo(x.dtype) if x.is_float else np.iinfo(x.dtype)
    starts = {"Sum": ("add", 0), "Max": ("max", limits.min), "Min": ("min", limits.max)}
    reduction, start = starts[node.op.removeprefix("UnsortedSegment")]
    wide, inner = g.cast(ids, np.int64), sizes_of(g, x, ids.rank)
    g.require(g.Less(wide, count), "A segment's id is out of range.")
    rows = g.Where(g.Less(wide, 0), g.Squeeze(count), wide)
    empty = filled(g, start, x.dtype, joined(g, g.Add(count, 1), product(g, inner)))
    return reshaped(g, g.Slice(_scattered(g, empty, rows, x, reduction), [0], count), count, inner)


@RULES.of("Where")
def _true_places(g: Builder, node: Node) -> Value:
    if node.inputs[0].rank == 0:
        raise Untranslatable("has no translation for a scalar")
    return g.Transpose(g.NonZero(g.cast(node.inputs[0], bool)))


@RULES.of("OneHot")
def _one_hot(g: Builder, node: Node) -> Value:
    indices, depth, on, off = node.inputs
    axis = node.attrs["axis"] % (indices.rank + 1)
    classes = g.Range(0, g.cast(depth, np.int64), 1)
    classes = reshaped(g, classes, g.Shape(classes), [1] * (indices.rank - axis))
    return select(g, g.Equal(g.Unsqueeze(g.cast(indices, np.int64), [axis]), classes), on, off)


@RULES.of("MatrixBandPart")
def _band(g: Builder, node: Node) -> Value:
    x, below, above = node.inputs[0], *(g.cast(each, np.int64) for each in node.inputs[1:])
    rows, columns = (g.Range(0, g.Gather(g.Shape(x), g.constant(axis)), 1) for axis in (-2, -1))
    depth = g.Sub(g.Unsqueeze(rows, [1]), columns)
    # A negative count keeps that whole side.
    is_kept = g.And(
        g.Or(g.Less(below, 0), g.LessOrEqual(depth, below)),
        g.Or(g.Less(above, 0), g.LessOrEqual(g.Neg(depth), above)),
    )
    return select(g, is_kept, x, g.constant(0, x.dtype))
