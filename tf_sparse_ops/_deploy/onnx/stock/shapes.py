"""Ops that make, measure, reshape, join and cut tensors."""

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Value
from tf_sparse_ops._deploy.onnx.stock.rules import (
    Node,
    Rules,
    as_vector,
    filled,
    larger,
    product,
    reshaped,
    smaller,
)

RULES = Rules()

_PAST_THE_END, _BEFORE_THE_START = np.iinfo(np.int64).max, np.iinfo(np.int64).min


@RULES.of("Shape", "Size")
def _measure(g: Builder, node: Node) -> Value:
    return getattr(g, node.op)(node.inputs[0])


@RULES.of("ShapeN")
def _measure_each(g: Builder, node: Node) -> list[Value]:
    return [g.Shape(x) for x in node.inputs]


@RULES.of("Rank")
def _rank(g: Builder, node: Node) -> Value:
    return g.constant(node.inputs[0].rank)


@RULES.of("EnsureShape")
def _ensure_shape(g: Builder, node: Node) -> Value:
    [x], wanted = node.inputs, node.attrs["shape"] or ()
    axes = [axis for axis, size in enumerate(wanted) if size is not None]
    if any(x.shape is None or x.shape[axis] is None for axis in axes):
        fits = g.Equal(g.Gather(g.Shape(x), axes), [wanted[axis] for axis in axes])
        g.require(fits, f"A tensor must have the shape {list(wanted)}.")
    return x


@RULES.of("Fill")
def _fill(g: Builder, node: Node) -> Value:
    return g.Expand(node.inputs[1], as_vector(g, node.inputs[0]))


@RULES.of("ZerosLike", "OnesLike")
def _fill_like(g: Builder, node: Node) -> Value:
    return filled(g, node.op == "OnesLike", node.dtype, g.Shape(node.inputs[0]))


@RULES.of("BroadcastTo")
def _broadcast(g: Builder, node: Node) -> Value:
    return g.Expand(node.inputs[0], as_vector(g, node.inputs[1]))


@RULES.of("BroadcastArgs")
def _broadcast_sizes(g: Builder, node: Node) -> Value:
    return g.Shape(g.And(*(filled(g, True, np.dtype(bool), as_vector(g, x)) for x in node.inputs)))


@RULES.of("Range")
def _range(g: Builder, node: Node) -> Value:
    start, limit, step = node.inputs
    if not start.is_float:
        return g.Range(start, limit, step)
    # The runtime would add the steps up, with their roundings.
    count = g.cast(g.Ceil(g.Div(g.Sub(limit, start), step)), np.int64)
    return g.Add(start, g.Mul(g.cast(g.Range(0, count, 1), start.dtype), step))


@RULES.of("Reshape")
def _reshape(g: Builder, node: Node) -> Value:
    x, given = node.inputs
    sizes = as_vector(g, given)
    if given.constant is not None and not {0, -1} <= set(given.constant.flat):
        return g.Reshape(x, sizes, allowzero=int(0 in given.constant))

    # ONNX cannot work a -1 out beside a 0. TensorFlow then leaves the zeros of both shapes out.
    def product_of_positive(vector: Value) -> Value:
        return product(g, g.Where(g.Greater(vector, 0), vector, 1))

    has_zero = g.Equal(product(g, sizes), 0)
    total = g.Where(has_zero, product_of_positive(g.Shape(x)), g.Size(x))
    missing = g.Div(total, product_of_positive(sizes))
    return reshaped(g, x, g.Where(g.Equal(sizes, -1), missing, sizes))


@RULES.of("ExpandDims")
def _expand_dims(g: Builder, node: Node) -> Value:
    return g.Unsqueeze(node.inputs[0], np.ravel(node.inputs[1].known()).tolist())


@RULES.of("Squeeze")
def _squeeze(g: Builder, node: Node) -> Value:
    return g.Squeeze(node.inputs[0], node.attrs["squeeze_dims"] or None)


@RULES.of("Transpose")
def _transpose(g: Builder, node: Node) -> Value:
    x, order = node.inputs[0], node.inputs[1].known()
    return g.Transpose(x, perm=[axis % len(order) for axis in order]) if len(order) > 1 else x


@RULES.of("Tile")
def _tile(g: Builder, node: Node) -> Value:
    return g.Tile(node.inputs[0], as_vector(g, node.inputs[1]))


@RULES.of("Pad", "PadV2", "MirrorPad")
def _pad(g: Builder, node: Node) -> Value:
    x, pairs, *filler = node.inputs
    if node.attrs.get("mode") == "SYMMETRIC":
        for axis, (before, after) in enumerate(pairs.known()):
            size = g.Gather(g.Shape(x), g.constant(axis))
            places = g.Range(-before, g.Add(size, after), 1)
            places = g.Where(g.Less(places, 0), g.Sub(-1, places), places)
            x = g.Gather(x, smaller(g, places, g.Sub(g.Sub(g.Mul(size, 2), 1), places)), axis=axis)
        return x
    mode = "reflect" if node.op == "MirrorPad" else "constant"
    return g.Pad(x, as_vector(g, g.Transpose(pairs)), *filler, mode=mode)


@RULES.of("ConcatV2")
def _concat(g: Builder, node: Node) -> Value:
    *parts, axis = node.inputs
    return g.Concat(*parts, axis=np.ravel(axis.known()).item())


@RULES.of("Pack")
def _stack(g: Builder, node: Node) -> Value:
    axis = node.attrs["axis"]
    return g.Concat(*(g.Unsqueeze(part, [axis]) for part in node.inputs), axis=axis)


@RULES.of("Unpack")
def _unstack(g: Builder, node: Node) -> list[Value]:
    [x], axis, count = node.inputs, node.attrs["axis"], node.attrs["num"]
    if x.shape is None or x.shape[axis] is None:
        g.require(g.Equal(g.Gather(g.Shape(x), [axis]), count), f"Unpack needs {count} slices.")
    return [g.Gather(x, g.constant(index), axis=axis) for index in range(count)]


@RULES.of("Split", "SplitV")
def _split(g: Builder, node: Node) -> list[Value]:
    count = node.attrs["num_split"]
    x, axis = node.inputs[::-1] if node.op == "Split" else node.inputs[::2]
    total = g.Gather(g.Shape(x), [axis.known()])
    if node.op == "Split":
        sizes = g.Expand(g.Div(total, count), [count])
    else:
        given = as_vector(g, node.inputs[1])  # One may be -1, for the rest.
        sizes = g.Where(g.Less(given, 0), g.Sub(total, g.ReduceSum(larger(g, given, 0))), given)
    outputs = [Value(g.new_name(), x.dtype) for _ in range(count)]
    g.add("Split", [x, sizes], outputs, {"axis": axis.known()})
    return outputs


@RULES.of("ReverseV2")
def _reverse(g: Builder, node: Node) -> Value:
    x, axes = node.inputs[0], node.inputs[1].known()
    count = len(axes)
    return g.Slice(x, [-1] * count, [_BEFORE_THE_START] * count, axes, [-1] * count) if axes else x


@RULES.of("Roll")
def _roll(g: Builder, node: Node) -> Value:
    x, shifts = node.inputs[0], as_vector(g, node.inputs[1])
    for index, axis in enumerate(np.ravel(node.inputs[2].known()).tolist()):
        size, shift = g.Gather(g.Shape(x), g.constant(axis)), g.Gather(shifts, g.constant(index))
        x = g.Gather(x, g.Mod(g.Sub(g.Range(0, size, 1), shift), larger(g, size, 1)), axis=axis)
    return x


@RULES.of("Slice")
def _slice(g: Builder, node: Node) -> Value:
    x, begin, size = node.inputs[0], *(as_vector(g, each) for each in node.inputs[1:])
    end = g.Where(g.Less(size, 0), g.Shape(x), g.Add(begin, size))
    is_inside = g.And(g.GreaterOrEqual(begin, 0), g.LessOrEqual(larger(g, begin, end), g.Shape(x)))
    g.require(is_inside, "A slice reaches outside its tensor.")
    return g.Slice(x, begin, end)


@RULES.of("StridedSlice")
def _strided_slice(g: Builder, node: Node) -> Value:
    """Python's indexing. Each entry of the index is a slice, a number, `None` or `...`."""
    x, begin, end, steps = *node.inputs[:3], node.inputs[3].known()

    def has(mask: str, entry: int) -> bool:
        return bool(node.attrs[f"{mask}_mask"] >> entry & 1)

    def bound(vector: Value, entry: int) -> Value | list[int]:
        if vector.constant is not None:
            return [vector.known()[entry]]
        return g.Gather(g.cast(vector, np.int64), [entry])

    entries = range(len(steps))
    indexed = sum(not has("ellipsis", entry) and not has("new_axis", entry) for entry in entries)
    skipped = x.rank - indexed  # The axes that `...` stands for.
    axis = 0
    dropped: list[int] = []
    added: list[int] = []
    for entry, step in enumerate(steps):
        if has("ellipsis", entry):
            axis += skipped
            continue
        if has("new_axis", entry):
            added.append(axis - len(dropped) + len(added))
            continue
        if has("shrink_axis", entry):
            x = g.Gather(x, bound(begin, entry), axis=axis)
            dropped.append(axis)
        elif not (has("begin", entry) and has("end", entry) and step == 1):
            first, last = (0, _PAST_THE_END) if step > 0 else (-1, _BEFORE_THE_START)
            start = [first] if has("begin", entry) else bound(begin, entry)
            stop = [last] if has("end", entry) else bound(end, entry)
            if step < 0 and not has("begin", entry):
                # A start before the first cell gives nothing, but ONNX moves it to that cell.
                is_before = g.Less(g.Add(g.Gather(g.Shape(x), [axis]), start), 0)
                stop = g.Where(is_before, np.zeros(1, np.int64), stop)
            x = g.Slice(x, start, stop, [axis], [step])
        axis += 1
    x = g.Squeeze(x, dropped) if dropped else x
    return g.Unsqueeze(x, added) if added else x
