"""Convolutions, pooling and resizing of dense maps. ONNX puts the channels first."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Untranslatable, Value
from tf_sparse_ops._deploy.onnx.stock.products import multiplied
from tf_sparse_ops._deploy.onnx.stock.rules import (
    Node,
    Rules,
    as_vector,
    filled,
    joined,
    larger,
    reshaped,
    sizes_of,
)

RULES = Rules()


class _Layout(NamedTuple):
    ndim: int
    has_channels_last: bool

    @classmethod
    def of(cls, node: Node) -> "_Layout":
        order = node.attrs.get("data_format", "NHWC")
        return cls(len(order) - 2, order.endswith("C"))

    def spatial(self, per_axis: Any) -> list[Any]:
        return list(per_axis[1:-1] if self.has_channels_last else per_axis[2:])

    def to_onnx(self, g: Builder, x: Value) -> Value:
        order = [0, self.ndim + 1, *range(1, self.ndim + 1)]
        return g.Transpose(x, perm=order) if self.has_channels_last else x

    def from_onnx(self, g: Builder, x: Value) -> Value:
        return (
            g.Transpose(x, perm=[0, *range(2, self.ndim + 2), 1]) if self.has_channels_last else x
        )


def _kernel_shape(kernel: Value) -> list[int]:
    sizes = [size for size in kernel.shape or () if size is not None]
    if len(sizes) != kernel.rank:
        raise Untranslatable("has a kernel whose size depends on the data")
    return sizes


def _dilations(node: Node, layout: _Layout) -> list[int]:
    return layout.spatial(node.attrs.get("dilations", [1] * (layout.ndim + 2)))


def _padding(node: Node, layout: _Layout, spans: np.ndarray, extents: list[int]) -> np.ndarray:
    """`[2, ndim]`: the cells before and after a map of these extents."""
    if node.attrs["padding"] == "EXPLICIT":
        return np.transpose(layout.spatial(np.reshape(node.attrs["explicit_paddings"], (-1, 2))))
    if node.attrs["padding"] == "VALID":
        return np.zeros((2, layout.ndim), int)
    # The last window starts this many cells from the end.
    tails = (np.array(extents) - 1) % layout.spatial(node.attrs["strides"]) + 1
    total = np.maximum(spans - tails, 0)
    return np.stack([total // 2, total - total // 2])


def _slide(
    g: Builder, node: Node, x: Value, size: list[int], apply: Callable[..., Value], filler: float
) -> Value:
    """Calls `apply(x, **attributes)` with TensorFlow's windows, on a map in ONNX's layout.

    The runtime's own padding and sizes differ from TensorFlow's for some strides and for small
    maps. So a map of open size is padded here, with `filler`, and the result is cut to size.
    """
    layout = _Layout.of(node)
    strides, spans = (
        layout.spatial(node.attrs["strides"]),
        (np.array(size) - 1) * _dilations(node, layout) + 1,
    )
    window = {"kernel_shape": size, "strides": strides}
    extents = layout.spatial(node.inputs[0].shape or [None] * (layout.ndim + 2))
    if None not in extents:
        pads = _padding(node, layout, spans, extents)
        if np.all(extents + pads.sum(0) >= spans):
            return apply(x, pads=pads.ravel().tolist(), **window)

    cells = sizes_of(g, x, 2)
    if node.attrs["padding"] == "SAME":
        count = g.Div(g.Sub(g.Add(cells, strides), 1), strides)
        reach = g.Add(g.Mul(g.Sub(count, 1), strides), spans.tolist())
        before = g.Div(larger(g, g.Sub(reach, cells), 0), 2)
    else:
        pads = _padding(node, layout, spans, extents)
        count = larger(g, g.Div(g.Add(cells, (pads.sum(0) - spans + strides).tolist()), strides), 0)
        before = g.constant(pads[0], np.int64)
    needed = g.Add(g.Mul(larger(g, g.Sub(count, 1), 0), strides), spans.tolist())
    after = larger(g, g.Sub(g.Sub(needed, cells), before), 0)
    padded = g.Pad(x, joined(g, [0, 0], before, [0, 0], after), g.constant(filler, x.dtype))
    return g.Slice(apply(padded, **window), [0] * layout.ndim, count, [*range(2, layout.ndim + 2)])


@RULES.of("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def _convolve(g: Builder, node: Node) -> Value:
    (x, kernel), layout = node.inputs, _Layout.of(node)
    *size, inputs, outputs = _kernel_shape(kernel)
    channels = x.shape[-1 if layout.has_channels_last else 1] if x.shape else None
    if node.op == "DepthwiseConv2dNative":
        groups, kernel = inputs, g.Reshape(kernel, [*size, 1, inputs * outputs])
    else:
        groups = (channels or inputs) // inputs
    is_pointwise = {*size, *node.attrs["strides"], groups} == {1} and node.attrs[
        "padding"
    ] != "EXPLICIT"
    if is_pointwise and layout.has_channels_last:
        return multiplied(g, x, g.Reshape(kernel, [inputs, -1]))
    weights = g.Transpose(kernel, perm=[layout.ndim + 1, layout.ndim, *range(layout.ndim)])

    def convolve(padded: Value, **window: Any) -> Value:
        return g.Conv(padded, weights, group=groups, dilations=_dilations(node, layout), **window)

    return layout.from_onnx(g, _slide(g, node, layout.to_onnx(g, x), size, convolve, 0))


@RULES.of("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def _convolve_transposed(g: Builder, node: Node) -> Value:
    """Makes every cell that a window reaches, and then cuts or pads that to the wanted size."""
    (wanted_sizes, kernel, x), layout = node.inputs, _Layout.of(node)
    if node.attrs["padding"] == "EXPLICIT":
        raise Untranslatable("has no translation with explicit padding")
    weights = g.Transpose(kernel, perm=[layout.ndim + 1, layout.ndim, *range(layout.ndim)])
    settings = {
        "strides": layout.spatial(node.attrs["strides"]),
        "dilations": _dilations(node, layout),
    }
    reached = g.ConvTranspose(layout.to_onnx(g, x), weights, **settings)
    wanted = g.Gather(as_vector(g, wanted_sizes), layout.spatial(range(layout.ndim + 2)))
    spare = g.Sub(sizes_of(g, reached, 2), wanted)
    start = g.Div(larger(g, spare, 0), 2) if node.attrs["padding"] == "SAME" else g.Mul(spare, 0)
    padded = g.Pad(reached, joined(g, [0] * (layout.ndim + 4), larger(g, g.Neg(spare), 0)))
    return layout.from_onnx(
        g, g.Slice(padded, start, g.Add(start, wanted), [*range(2, layout.ndim + 2)])
    )


@RULES.of("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(g: Builder, node: Node) -> Value:
    layout = _Layout.of(node)
    size = layout.spatial(node.attrs["ksize"])
    if np.prod(size) != np.prod(node.attrs["ksize"]):
        raise Untranslatable("has no translation across channels or samples")
    x = layout.to_onnx(g, node.inputs[0])
    if node.op.startswith("Max"):
        return layout.from_onnx(g, _slide(g, node, x, size, g.MaxPool, -np.inf))
    means = _slide(g, node, x, size, g.AveragePool, 0)
    if node.attrs["padding"] == "SAME":  # Padding does not count in a mean.
        ones = filled(g, 1, x.dtype, joined(g, [1, 1], sizes_of(g, x, 2)))
        means = g.Div(means, _slide(g, node, ones, size, g.AveragePool, 0))
    return layout.from_onnx(g, means)


@RULES.of("FusedBatchNormV3")
def _fused_batch_norm(g: Builder, node: Node) -> list[Value]:
    if node.attrs["is_training"]:
        raise Untranslatable("has no translation in training")
    (x, scale, offset, mean, variance), layout = node.inputs, _Layout.of(node)
    normalized = g.BatchNormalization(
        layout.to_onnx(g, x), scale, offset, mean, variance, epsilon=node.attrs["epsilon"]
    )
    return [layout.from_onnx(g, normalized), mean, variance, mean, variance, mean]


@RULES.of("ResizeBilinear", "ResizeNearestNeighbor")
def _resize(g: Builder, node: Node) -> Value:
    if not node.attrs["half_pixel_centers"]:
        raise Untranslatable("has a translation only with `half_pixel_centers`")
    x, size, layout = node.inputs[0], as_vector(g, node.inputs[1]), _Layout.of(node)
    if node.op == "ResizeBilinear":
        images = layout.to_onnx(g, g.cast(x, np.float32))
        sizes = joined(g, sizes_of(g, images, 0, 2), size)
        return layout.from_onnx(g, g.Resize(images, None, None, sizes, mode="linear"))
    # In float32, as TensorFlow chooses the cells.
    for axis in (1, 2):
        new, old = (
            g.Gather(size, g.constant(axis - 1)),
            g.Gather(g.Shape(node.inputs[0]), g.constant(axis)),
        )
        scale = g.Div(g.cast(old, np.float32), g.cast(new, np.float32))
        centres = g.Mul(g.Add(g.cast(g.Range(0, new, 1), np.float32), 0.5), scale)
        x = g.Gather(x, g.Min(g.cast(centres, np.int64), g.Sub(old, 1)), axis=axis)
    return x


def _padded_axes(g: Builder, pairs: Value, rank: int, blocked: int) -> Value:
    """ONNX's `pads`, from a pair for each of the axes that follow the batch."""
    rest = rank - 1 - blocked
    return as_vector(g, g.Pad(g.Transpose(g.cast(pairs, np.int64)), [0, 1, 0, rest]))


@RULES.of("SpaceToBatchND")
def _space_to_batch(g: Builder, node: Node) -> Value:
    """TensorFlow dilates some convolutions by putting this and its inverse around them."""
    x, blocks, pairs = node.inputs[0], node.inputs[1].known(), node.inputs[2]
    count, rank = len(blocks), x.rank
    padded = g.Pad(x, _padded_axes(g, pairs, rank, count))
    batch, rest = sizes_of(g, x, 0, 1), sizes_of(g, x, 1 + count)
    coarse = g.Div(sizes_of(g, padded, 1, 1 + count), blocks)
    cut = [
        part for axis, block in enumerate(blocks) for part in (g.Gather(coarse, [axis]), [block])
    ]
    order = [
        *range(2, 2 * count + 1, 2),
        0,
        *range(1, 2 * count, 2),
        *range(2 * count + 1, rank + count),
    ]
    moved = g.Transpose(reshaped(g, padded, batch, *cut, rest), perm=order)
    return reshaped(g, moved, g.Mul(batch, int(np.prod(blocks))), coarse, rest)


@RULES.of("BatchToSpaceND")
def _batch_to_space(g: Builder, node: Node) -> Value:
    x, blocks, pairs = node.inputs[0], node.inputs[1].known(), node.inputs[2]
    count, rank = len(blocks), x.rank
    batch = g.Div(sizes_of(g, x, 0, 1), int(np.prod(blocks)))
    pairs_of_axes = [place for axis in range(count) for place in (count + 1 + axis, axis)]
    order = [count, *pairs_of_axes, *range(2 * count + 1, rank + count)]
    moved = g.Transpose(reshaped(g, x, blocks, batch, sizes_of(g, x, 1)), perm=order)
    fine = g.Mul(sizes_of(g, x, 1, 1 + count), blocks)
    whole = reshaped(g, moved, batch, fine, sizes_of(g, x, 1 + count))
    crops = g.Transpose(g.cast(pairs, np.int64))
    before, after = (g.Gather(crops, g.constant(side)) for side in (0, 1))
    return g.Slice(whole, before, g.Sub(fine, after), [*range(1, 1 + count)])
