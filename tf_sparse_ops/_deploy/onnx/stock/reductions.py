"""Ops that merge or order values along axes."""

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Value
from tf_sparse_ops._deploy.onnx.stock.rules import (
    Node,
    Rules,
    as_vector,
    is_nan,
    lowest_and_highest,
    product,
    reshaped,
    sizes_of,
)

RULES = Rules()


def _axes_of(node: Node) -> list[int]:
    x, axes = node.inputs
    return sorted({axis % x.rank for axis in np.ravel(axes.known()).astype(int).tolist()})


def _with_one_more(g: Builder, x: Value, axes: list[int], rank: int, value: object) -> Value:
    """Pads each axis that may be empty, since runtimes differ on a reduction of nothing."""
    is_open = [axis in axes and not (x.shape and x.shape[axis]) for axis in range(rank)]
    return (
        g.Pad(x, [0] * rank + [*map(int, is_open)], g.constant(value, x.dtype))
        if any(is_open)
        else x
    )


def _reduced(g: Builder, op: str, x: Value, node: Node, neutral: object) -> Value:
    """`x` has the shape of the node's input. Dropping the axes apart keeps empty results right."""
    axes, source = _axes_of(node), node.inputs[0]
    if not axes:
        return x
    shaped = Value(x.name, x.dtype, source.shape)
    kept = _with_one_more(g, shaped, axes, source.rank, neutral)
    if op == "ReduceSum" and not x.is_float:  # New runtimes would add these as floats.
        for axis in axes:
            kept = g.Gather(g.CumSum(kept, g.constant(axis)), [-1], axis=axis)
    else:
        kept = getattr(g, op)(kept, axes, keepdims=1)
    return kept if node.attrs["keep_dims"] else g.Squeeze(kept, axes)


@RULES.of("Sum", "Mean")
def _sum(g: Builder, node: Node) -> Value:
    x, axes = node.inputs[0], _axes_of(node)
    # The runtime adds in a plain loop, which in float32 drifts over the points of a cloud.
    is_long = x.is_float and any((x.shape or ())[axis] is None for axis in axes)
    total = _reduced(g, "ReduceSum", g.cast(x, np.float64) if is_long else x, node, 0)
    if node.op == "Sum":
        return total
    count = g.Squeeze(product(g, g.Gather(g.Shape(x), axes)))
    return g.Div(total, g.cast(count if x.is_float else g.Max(count, 1), total.dtype))


@RULES.of("Prod")
def _product(g: Builder, node: Node) -> Value:
    x = node.inputs[0]
    result = _reduced(g, "ReduceProd", x, node, 1)
    if not x.is_float:  # New runtimes multiply these as floats, and never wrap around.
        size = g.Abs(_reduced(g, "ReduceProd", g.cast(x, np.float64), node, 1))
        limit = min(2**53, np.iinfo(x.dtype).max)
        g.require(g.LessOrEqual(size, limit), f"A product of integers must be within {limit}.")
    return result


def _any(g: Builder, x: Value, node: Node) -> Value:
    return g.cast(_reduced(g, "ReduceMax", g.cast(x, np.int32), node, 0), bool)


@RULES.of("Any", "All")
def _any_or_all(g: Builder, node: Node) -> Value:
    [x, _] = node.inputs
    return _any(g, x, node) if node.op == "Any" else g.Not(_any(g, g.Not(x), node))


@RULES.of("Max", "Min")
def _extreme(g: Builder, node: Node) -> Value:
    x = node.inputs[0]
    neutral = lowest_and_highest(x.dtype)[node.op == "Min"]
    result = _reduced(g, f"Reduce{node.op}", x, node, neutral)
    # The runtime may pass over a NaN.
    return g.Where(_any(g, is_nan(g, x), node), np.nan, result) if x.is_float else result


@RULES.of("ArgMax", "ArgMin")
def _place_of_extreme(g: Builder, node: Node) -> Value:
    x, [axis] = node.inputs[0], _axes_of(node)
    values = g.cast(x, np.int32) if x.dtype == bool else x
    if x.is_float:  # TensorFlow passes over NaN.
        values = g.Where(is_nan(g, x), lowest_and_highest(x.dtype)[node.op == "ArgMin"], x)
    return g.Squeeze(getattr(g, node.op)(values, axis=axis, keepdims=1), [axis])


@RULES.of("Cumsum")
def _running_sum(g: Builder, node: Node) -> Value:
    return g.CumSum(*node.inputs, exclusive=node.attrs["exclusive"], reverse=node.attrs["reverse"])


@RULES.of("TopKV2")
def _largest(g: Builder, node: Node) -> list[Value]:
    x, count = node.inputs[0], as_vector(g, node.inputs[1])
    leading = sizes_of(g, x, 0, -1)
    rows = reshaped(g, x, product(g, leading), sizes_of(g, x, -1))
    outputs = [Value(g.new_name(), x.dtype), Value(g.new_name(), np.dtype(np.int64))]
    # The runtime crashes on a matrix with no rows, so it gets a spare one.
    g.add("TopK", [g.Pad(rows, [0, 0, 1, 0]), count], outputs, {})
    return [reshaped(g, g.Slice(each, [0], [-1]), leading, count) for each in outputs]


@RULES.of("LowerBound", "UpperBound")
def _search_sorted(g: Builder, node: Node) -> list[Value]:
    wide = np.float64 if node.inputs[0].is_float else np.int64
    inputs = [
        (name, g.cast(x, wide)) for name, x in zip(("sorted", "values"), node.inputs, strict=True)
    ]
    return g.own_op(
        "SearchSorted", inputs, [(np.int64, (None, None))], right=node.op == "UpperBound"
    )
