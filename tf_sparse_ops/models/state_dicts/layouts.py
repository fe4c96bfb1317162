"""How each library stores a layer's weights, and how they become ours."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from tf_sparse_ops import layers
from tf_sparse_ops.layers.grids.sparse_conv import ConvBase

LIBRARIES = (
    "sparseconvnet",
    "spconv",
    "spconv1",
    "minkowskiengine",
    "torchsparse",
    "openpcdet",
    "pointcept",
)
SPARSECONVNET, SPCONV, SPCONV_1, MINKOWSKI, TORCHSPARSE, OPENPCDET, POINTCEPT = LIBRARIES

Size = tuple[int, ...]

_K = keras.layers
NORMS = (_K.BatchNormalization, _K.GroupNormalization, _K.LayerNormalization)
_DENSE_KERNELS = (_K.Dense, _K.Conv1D, _K.Conv2D, _K.Conv3D)
_DENSE_TRANSPOSES = (_K.Conv1DTranspose, _K.Conv2DTranspose, _K.Conv3DTranspose)


class Source(NamedTuple):
    """Where one of our weights comes from."""

    weight: Any
    name: str  # The end of its key in the state dict.
    shapes: Sequence[tuple[int, ...]]  # Those that it may have there. The first is the usual one.
    convert: Callable[[np.ndarray], np.ndarray]


def sources_of(layer: keras.Layer, library: str, axes: Sequence[int] | None) -> list[Source]:
    """`axes` has, for each of the source's axes, its number in ours. `None` is our order."""
    if layer.quantization_mode or any(weight.dtype == "int8" for weight in layer.weights):
        raise ValueError(
            f"{layer.name} is quantized, and cannot take float weights. Load them into the float "
            "model, and then quantize that."
        )
    if isinstance(layer, NORMS):
        names = {"gamma": "weight", "beta": "bias"}
        names |= {"moving_mean": "running_mean", "moving_variance": "running_var"}
        return _vectors(layer, names)
    if isinstance(layer, layers.Linear):
        shapes: list[Size] = [(layer.filters, layer.input_channels)]
        kernel = Source(layer.kernel, "weight", shapes, lambda w: w.T.reshape(layer.kernel.shape))
    elif isinstance(layer, ConvBase):
        kernel = _sparse_kernel(layer, library, axes)
    elif isinstance(layer, _DENSE_KERNELS + _DENSE_TRANSPOSES):
        # PyTorch has the two channel axes first, and the other way round.
        *size, inner, outer = layer.kernel.shape
        order = _axes_among(axes, len(size))
        shapes = [(outer, inner, *(size[axis] for axis in order))]
        back = (*(2 + np.argsort(order)), 1, 0)
        kernel = Source(layer.kernel, "weight", shapes, lambda w: w.transpose(back))
    else:
        raise TypeError(
            f"{layer.name} is a {type(layer).__name__}, whose layout in a state dict is not known. "
            "Pass a dict of the other layers, with `strict=False`, and set its weights yourself."
        )
    return [kernel, *_vectors(layer, {"bias": "bias"})]


def _axes_among(axes: Sequence[int] | None, ndim: int) -> list[int]:
    """The source's order for a kernel on our first `ndim` axes. A map from above lacks the last."""
    if axes is None:
        return list(range(ndim))
    if len(axes) < ndim:
        raise ValueError(f"`axes` must name all {ndim} axes of a kernel, but names {len(axes)}.")
    return [axis for axis in axes if axis < ndim]


def _vectors(layer: keras.Layer, names: dict[str, str]) -> list[Source]:
    weights = {name: getattr(layer, attribute, None) for attribute, name in names.items()}
    return [
        Source(weight, name, [tuple(weight.shape), (1, *weight.shape)], _reshaper(weight.shape))
        for name, weight in weights.items()
        if weight is not None
    ]


def _reshaper(shape: Sequence[int]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda values: values.reshape(shape)


class _Blocks(NamedTuple):
    """The axes of SparseConvNet's kernel. The other libraries' are converted by way of it."""

    taps: int
    groups: int
    inputs: int  # In a group.
    outputs: int  # In a group.


def _sparse_kernel(layer: ConvBase, library: str, axes: Sequence[int] | None) -> Source:
    *own_size, narrow, wide = layer.kernel.shape
    if isinstance(layer, layers.PermutohedralConv) and axes is not None:
        raise ValueError(f"{layer.name} has no axes in its kernel, so `axes` cannot reorder them.")
    order = _axes_among(axes, len(own_size))
    size, groups = tuple(own_size[axis] for axis in order), layer.groups
    blocks = _Blocks(
        math.prod(size), groups, layer.input_channels // groups, layer.filters // groups
    )
    readers = {
        SPARSECONVNET: _from_sparseconvnet,
        SPCONV: _from_spconv,
        SPCONV_1: _from_spconv_1,
        MINKOWSKI: _from_minkowski,
        TORCHSPARSE: _from_torchsparse,
        OPENPCDET: _from_either_spconv,
        POINTCEPT: _from_spconv,
    }
    as_blocks = readers[library](layer, size, blocks)
    channels = (0, 3, 1, 2) if isinstance(layer, layers.SparseConvTranspose) else (0, 2, 1, 3)

    def convert(weights: np.ndarray) -> np.ndarray:
        kernel = as_blocks.convert(weights).transpose(channels).reshape(*size, narrow, wide)
        return np.moveaxis(kernel, range(len(order)), order)

    return as_blocks._replace(convert=convert)


# Each reader gets the kernel's `size` with the axes in the source's order.


def _from_sparseconvnet(layer: ConvBase, size: Size, blocks: _Blocks) -> Source:
    shapes: list[tuple[int, ...]] = [tuple(blocks)]
    if blocks.groups == 1:
        shapes.append((blocks.taps, blocks.inputs, blocks.outputs))
    if blocks.groups == 1 and blocks.taps == 1:
        shapes.append((blocks.inputs, blocks.outputs))  # Its NetworkInNetwork layer.
    if not isinstance(layer, layers.PermutohedralConv) or blocks.taps != 7:
        return Source(layer.kernel, "weight", shapes, _reshaper(blocks))

    def fold_second_centre(weights: np.ndarray) -> np.ndarray:
        """In 2-D, SparseConvNet's tap 0 reads the centre, as tap 3 does, and not its neighbour."""
        weights = weights.reshape(blocks).copy()
        weights[3] += weights[0]
        weights[0] = 0
        return weights

    return Source(layer.kernel, "weight", shapes, fold_second_centre)


def _from_spconv(layer: ConvBase, size: Size, blocks: _Blocks) -> Source:
    _require(blocks.groups == 1, layer, "spconv has no groups")
    shapes = [(blocks.outputs, *size, blocks.inputs)]
    if blocks.taps == 1 and np.all(np.equal(layer.strides, 1)):
        # spconv runs such a layer as a plain matrix product. It then reads the stored numbers as
        # [Cin, Cout], although their shape says that Cout comes first.
        return Source(layer.kernel, "weight", shapes, _reshaper(blocks))
    return Source(layer.kernel, "weight", shapes, lambda w: np.moveaxis(w, 0, -1).reshape(blocks))


def _from_spconv_1(layer: ConvBase, size: Size, blocks: _Blocks) -> Source:
    _require(blocks.groups == 1, layer, "spconv has no groups")
    shapes = [(*size, blocks.inputs, blocks.outputs)]
    return Source(layer.kernel, "weight", shapes, _reshaper(blocks))


def _from_either_spconv(layer: ConvBase, size: Size, blocks: _Blocks) -> Source:
    """OpenPCDet runs on both versions, and its released weights are from both."""
    new, old = _from_spconv(layer, size, blocks), _from_spconv_1(layer, size, blocks)
    if new.shapes == old.shapes and blocks.taps > 1:
        raise ValueError(
            f"{layer.name}'s kernel has the same shape in both versions of spconv, in another "
            'order. Give `library` as "spconv" or "spconv1", with `axes="zyx"`.'
        )

    def convert(weights: np.ndarray) -> np.ndarray:
        return (new if weights.shape in new.shapes else old).convert(weights)

    return new._replace(shapes=[*new.shapes, *old.shapes], convert=convert)


def _from_torchsparse(layer: ConvBase, size: Size, blocks: _Blocks) -> Source:
    _require(blocks.groups == 1, layer, "TorchSparse has no groups")
    matrix = blocks.inputs, blocks.outputs
    shapes: list[Size] = [matrix, (1, *matrix)] if blocks.taps == 1 else [(blocks.taps, *matrix)]
    # It numbers an odd count of taps as MinkowskiEngine does, and an even count as we do.
    its_taps = _first_axis_fastest(size) if blocks.taps % 2 else np.arange(blocks.taps)
    return Source(layer.kernel, "kernel", shapes, lambda w: w.reshape(blocks)[its_taps])


def _from_minkowski(layer: ConvBase, size: Size, blocks: _Blocks) -> Source:
    is_depthwise = blocks.inputs == 1 and blocks.outputs == 1
    _require(blocks.groups == 1 or is_depthwise, layer, "MinkowskiEngine has no groups")
    shapes: list[tuple[int, ...]]
    if blocks.groups > 1:
        shapes = [(blocks.taps, blocks.groups)]
    else:
        shapes = [(blocks.taps, blocks.inputs, blocks.outputs)]
        if blocks.taps == 1:
            shapes.append((blocks.inputs, blocks.outputs))
    its_taps = _first_axis_fastest(size)
    return Source(layer.kernel, "kernel", shapes, lambda w: w.reshape(blocks)[its_taps])


def _first_axis_fastest(size: Size) -> np.ndarray:
    """The number of each of our taps, among which the last axis runs fastest."""
    return np.arange(math.prod(size)).reshape(size[::-1]).T.ravel()


def _require(condition: bool, layer: ConvBase, reason: str) -> None:
    if not condition:
        raise ValueError(f"{reason}, but {layer.name} has `groups={layer.groups}`.")
