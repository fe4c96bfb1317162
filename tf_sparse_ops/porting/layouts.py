"""How each library stores a layer's weights, and how they become ours."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from tf_sparse_ops import layers
from tf_sparse_ops.layers.grids.sparse_conv import ConvBase

SPARSECONVNET, SPCONV, MINKOWSKI = LIBRARIES = ("sparseconvnet", "spconv", "minkowskiengine")

_K = keras.layers
_DENSE_KERNELS = (_K.Dense, _K.Conv1D, _K.Conv2D, _K.Conv3D)
_DENSE_TRANSPOSES = (_K.Conv1DTranspose, _K.Conv2DTranspose, _K.Conv3DTranspose)


class Source(NamedTuple):
    """Where one of our weights comes from."""

    weight: Any
    name: str  # The end of its key.
    shapes: Sequence[tuple[int, ...]]  # The first is the usual one.
    convert: Callable[[np.ndarray], np.ndarray]


def sources_of(layer: keras.Layer, library: str) -> list[Source]:
    if isinstance(layer, _K.BatchNormalization | _K.LayerNormalization):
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


def _sparse_kernel(layer: ConvBase, library: str) -> Source:
    size = tuple(layer.kernel.shape[:-2])
    taps, groups = math.prod(size), layer.groups
    inputs, outputs = layer.input_channels // groups, layer.filters // groups
    # SparseConvNet's layout, through which the others pass.
    blocks = (taps, groups, inputs, outputs)
    name, shapes, to_blocks = "weight", list[tuple[int, ...]](), _reshaper(blocks)

    if library == SPARSECONVNET:
        shapes += [blocks] + [(taps, inputs, outputs)] * (groups == 1)
        shapes += [(inputs, outputs)] * (taps == groups == 1)  # NetworkInNetwork
        if isinstance(layer, layers.PermutohedralConv) and taps == 7:
            to_blocks = _folding_second_centre(blocks)
    elif library == SPCONV:
        _require(groups == 1, layer, "spconv has no groups")
        shapes += [(outputs, *size, inputs)]
        if taps > 1 or np.any(np.not_equal(layer.strides, 1)):  # Or it reads [Cin, Cout].

            def to_blocks(weights: np.ndarray) -> np.ndarray:
                return np.moveaxis(weights, 0, -1).reshape(blocks)
    else:
        _require(groups == 1 or inputs == outputs == 1, layer, "MinkowskiEngine has no groups")
        name = "kernel"
        shapes += [(taps, inputs, outputs) if groups == 1 else (taps, groups)]
        shapes += [(inputs, outputs)] * (taps == groups == 1)

        def to_blocks(weights: np.ndarray) -> np.ndarray:
            first_axis_fastest = np.arange(taps).reshape(size[::-1]).T.ravel()
            return weights.reshape(blocks)[first_axis_fastest]

    axes = (0, 3, 1, 2) if isinstance(layer, layers.SparseConvTranspose) else (0, 2, 1, 3)
    shape = layer.kernel.shape
    return Source(layer.kernel, name, shapes, lambda w: to_blocks(w).transpose(axes).reshape(shape))


def _folding_second_centre(blocks: Sequence[int]) -> Callable[[np.ndarray], np.ndarray]:
    """In 2-D, SparseConvNet's tap 0 reads the centre, as tap 3 does, and not its neighbour."""

    def fold(weights: np.ndarray) -> np.ndarray:
        weights = weights.reshape(blocks).copy()
        weights[3] += weights[0]
        weights[0] = 0
        return weights

    return fold


def _require(condition: bool, layer: ConvBase, reason: str) -> None:
    if not condition:
        raise ValueError(f"{reason}, but {layer.name} has `groups={layer.groups}`.")
