"""Convolutions in 3-D at many widths.

The records' examples have four channels. A GPU picks its kernel, its tiles and the width of its
loads by the channels, so a fault may show at only one width.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._checks.cases import Case
from tf_sparse_ops._ops.grids.batch_norm import NormSettings
from tf_sparse_ops._ops.grids.convolve import convolve
from tf_sparse_ops._ops.grids.grid import SparseGrid
from tf_sparse_ops._ops.plumbing.geometry import make_window
from tf_sparse_ops._ops.records.random_values import normal, random_grid
from tf_sparse_ops._ops.records.record import DTYPES

_SAMPLES = 2
_POINTS_PER_CELL = 0.25


class Operands(NamedTuple):
    grid: SparseGrid
    kernel: tf.Tensor
    bias: tf.Tensor
    statistics: tf.Tensor  # [4, Cout], positive: a norm's scale, offset, mean and variance
    target: SparseGrid  # Sites on twice the extent of `grid`.


def submanifold(x: Operands) -> SparseGrid:
    return tso.submanifold_conv(x.grid, x.kernel, bias=x.bias)


def strided(x: Operands) -> SparseGrid:
    return tso.conv(x.grid, x.kernel, strides=2, padding="same", bias=x.bias)


def transposed(x: Operands) -> SparseGrid:
    groups = x.bias.shape[0] // x.kernel.shape[-2]
    return tso.conv_transpose(
        x.grid, x.kernel, strides=2, padding="same", target=x.target, groups=groups, bias=x.bias
    )


def with_norm(x: Operands) -> SparseGrid:
    scale, offset, mean, variance = tf.unstack(x.statistics)
    norm = NormSettings(scale, offset, mean, variance, epsilon=0.1, negative_slope=0.5)
    window = make_window(x.kernel.shape[:-2], 1, "same", 1)
    return convolve(x.grid, x.kernel, x.bias, window, submanifold=True, norm=norm)


class Convolution(NamedTuple):
    function: Callable[[Operands], SparseGrid]
    inputs: int
    outputs: int
    size: int = 3
    groups: int = 1

    @property
    def name(self) -> str:
        name = f"{self.function.__name__} {self.inputs} to {self.outputs}, size {self.size}"
        return name if self.groups == 1 else f"{name}, {self.groups} groups"

    @property
    def ops(self) -> frozenset[str]:
        forward = "SparseConvBatchNorm" if self.function is with_norm else "SparseConv"
        gradients = ["SparseConvFeaturesGrad", "SparseConvKernelGrad", "SumRows"]
        return frozenset(["Rulebook", forward, *gradients])


# The gradient to the features exchanges the two widths, so each line tests both orders.
CONVOLUTIONS = [
    Convolution(submanifold, 3, 16),
    Convolution(submanifold, 4, 32, size=5),  # More taps than a word has bits.
    Convolution(submanifold, 8, 8),
    Convolution(submanifold, 16, 16),
    Convolution(submanifold, 32, 32),
    Convolution(submanifold, 48, 48),
    Convolution(submanifold, 64, 64),
    Convolution(submanifold, 96, 96),
    Convolution(submanifold, 128, 128),
    Convolution(submanifold, 160, 160),
    Convolution(submanifold, 37, 67),
    Convolution(submanifold, 96, 20, size=1),
    Convolution(submanifold, 64, 96, groups=2),
    Convolution(submanifold, 15, 21, groups=3),
    Convolution(submanifold, 48, 48, groups=48),
    Convolution(strided, 32, 64),
    Convolution(strided, 96, 128, size=2),
    Convolution(transposed, 64, 32),
    Convolution(transposed, 160, 128, size=2),
    Convolution(transposed, 32, 48, size=2, groups=4),
    Convolution(with_norm, 32, 32),
    Convolution(with_norm, 64, 96),
    Convolution(with_norm, 19, 35),
]


def convolution_cases(points: int) -> list[Case]:
    """Each convolution in each dtype. They are costly, so they get half of `points`."""
    return [
        Case(
            conv.name,
            dtype,
            conv.ops,
            functools.partial(_operands, conv, dtype, points // 2),
            conv.function,
        )
        for conv in CONVOLUTIONS
        for dtype in DTYPES
    ]


def _operands(conv: Convolution, dtype: tf.DType, points: int) -> Operands:
    rng = np.random.default_rng(0)
    side = math.ceil(math.cbrt(points / _SAMPLES / _POINTS_PER_CELL))
    if conv.function is transposed:
        channels = (conv.outputs // conv.groups, conv.inputs)
    else:
        channels = (conv.inputs // conv.groups, conv.outputs)
    # This spread keeps the results near 1, however many terms each of them sums.
    spread = 1 / math.sqrt(conv.size**3 * _POINTS_PER_CELL * conv.inputs / conv.groups)
    return Operands(
        grid=random_grid(rng, [side] * 3, points, conv.inputs, dtype, _SAMPLES),
        kernel=tf.cast(rng.normal(0, spread, (conv.size,) * 3 + channels), dtype),
        bias=normal(rng, [conv.outputs], dtype),
        statistics=tf.cast(rng.uniform(0.5, 1.5, (4, conv.outputs)), dtype),
        target=random_grid(rng, [2 * side] * 3, 2 * points, 1, dtype, _SAMPLES),
    )
