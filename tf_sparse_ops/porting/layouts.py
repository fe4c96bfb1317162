"""How each library stores a layer's weights, and how they become ours."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from tf_sparse_ops import layers
from tf_sparse_ops.layers.grids.sparse_conv import ConvBase

LIBRARIES = ("sparseconvnet", "spconv", "spconv1", "minkowskiengine")
SPARSECONVNET, SPCONV, SPCONV_1, MINKOWSKI = LIBRARIES

_K = keras.layers
_DENSE_KERNELS = (_K.Dense, _K.Conv1D, _K.Conv2D, _K.Conv3D)
_DENSE_TRANSPOSES = (_K.Conv1DTranspose, _K.Conv2DTranspose, _K.Conv3DTranspose)


class Source(NamedTuple):
    """Where one of our weights comes from."""

    weight: Any
    name: str  # The end of its key in the state dict.
    shapes: Sequence[tuple[int, ...]]  # Those that it may have there. The first is the usual one.
    convert: Callable[[np.ndarray], np.ndarray]


def sources_of(layer: keras.Layer, library: str) -> list[Source]:
    if isinstance(layer, _K.BatchNormalization | _K.GroupNormalization | _K.LayerNormalization):
        names = {"gamma": "weight", "beta": "bias"}
        names |= {"moving_mean": "running_mean", "moving_variance": "running_var"}
        return _vectors(layer, names)
    if isinstance(layer, ConvBase):
        kernel = _sparse_kernel(layer, library)
    elif isinstance(layer, _DENSE_KERNELS + _DENSE_TRANSPOSES):
        # PyTorch has the two channel axes first, and the other way round.
        *size, inner, outer = layer.kernel.shape
        shapes = [(outer, inner, *size)]
        kernel = Source(layer.kernel, "weight", shapes, lambda w: np.moveaxis(w, (0, 1), (-1, -2)))
    else:
        raise TypeError(
            f"{layer.name} is a {type(layer).__name__}, whose layout in a state dict is not known. "
            "Pass a dict of the other layers, with `strict=False`, and set its weights yourself."
        )
    return [kernel, *_vectors(layer, {"bias": "bias"})]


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


def _sparse_kernel(layer: ConvBase, library: str) -> Source:
    taps, groups = math.prod(layer.kernel.shape[:-2]), layer.groups
    blocks = _Blocks(taps, groups, layer.input_channels // groups, layer.filters // groups)
    readers = {
        SPARSECONVNET: _from_sparseconvnet,
        SPCONV: _from_spconv,
        SPCONV_1: _from_spconv_1,
        MINKOWSKI: _from_minkowski,
    }
    as_blocks = readers[library](layer, blocks)
    axes = (0, 3, 1, 2) if isinstance(layer, layers.SparseConvTranspose) else (0, 2, 1, 3)

    def convert(weights: np.ndarray) -> np.ndarray:
        return as_blocks.convert(weights).transpose(axes).reshape(layer.kernel.shape)

    return as_blocks._replace(convert=convert)


def _from_sparseconvnet(layer: ConvBase, blocks: _Blocks) -> Source:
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


def _from_spconv(layer: ConvBase, blocks: _Blocks) -> Source:
    _require(blocks.groups == 1, layer, "spconv has no groups")
    shapes = [(blocks.outputs, *layer.kernel.shape[:-2], blocks.inputs)]
    if blocks.taps == 1 and np.all(np.equal(layer.strides, 1)):
        # spconv runs such a layer as a plain matrix product. It then reads the stored numbers as
        # [Cin, Cout], although their shape says that Cout comes first.
        return Source(layer.kernel, "weight", shapes, _reshaper(blocks))
    return Source(layer.kernel, "weight", shapes, lambda w: np.moveaxis(w, 0, -1).reshape(blocks))


def _from_spconv_1(layer: ConvBase, blocks: _Blocks) -> Source:
    _require(blocks.groups == 1, layer, "spconv has no groups")
    shapes = [(*layer.kernel.shape[:-2], blocks.inputs, blocks.outputs)]
    return Source(layer.kernel, "weight", shapes, _reshaper(blocks))


def _from_minkowski(layer: ConvBase, blocks: _Blocks) -> Source:
    is_depthwise = blocks.inputs == 1 and blocks.outputs == 1
    _require(blocks.groups == 1 or is_depthwise, layer, "MinkowskiEngine has no groups")
    shapes: list[tuple[int, ...]]
    if blocks.groups > 1:
        shapes = [(blocks.taps, blocks.groups)]
    else:
        shapes = [(blocks.taps, blocks.inputs, blocks.outputs)]
        if blocks.taps == 1:
            shapes.append((blocks.inputs, blocks.outputs))
    # It numbers taps with the first axis running fastest, and we with the last.
    size = tuple(layer.kernel.shape[:-2])
    its_taps = np.arange(blocks.taps).reshape(size[::-1]).T.ravel()
    return Source(layer.kernel, "kernel", shapes, lambda w: w.reshape(blocks)[its_taps])


def _require(condition: bool, layer: ConvBase, reason: str) -> None:
    if not condition:
        raise ValueError(f"{reason}, but {layer.name} has `groups={layer.groups}`.")
