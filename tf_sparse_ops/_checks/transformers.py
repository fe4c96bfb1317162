"""Attention and layer norm at the sizes that networks use.

The records' examples have four channels and short patches. A GPU picks its attention kernel by a
head's size, and shares out layer norm's rows by their width.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._checks.cases import Case
from tf_sparse_ops._ops.grids.attention import patch_attention
from tf_sparse_ops._ops.grids.curves import curve_codes
from tf_sparse_ops._ops.grids.grid import SparseGrid, with_features
from tf_sparse_ops._ops.grids.layer_norm import layer_norm
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.records.random_values import random_grid
from tf_sparse_ops._ops.records.record import DTYPES

_SAMPLES = 2
_HEADS = 2
# It ends in a part of a tile and of a step.
_PATCH_SIZE = 300
# The last is too large for tensor cores.
HEAD_SIZES = (16, 18, 32, 64, 72)
NORM_WIDTHS = (36, 144, 504)


class Operands(NamedTuple):
    grid: SparseGrid
    vectors: tf.Tensor  # [2, C]: a norm's scale and offset.


def attend(x: Operands) -> SparseGrid:
    order = raw_ops.sparse_ops_curve_order(curve_codes(x.grid, "z"))
    return patch_attention(x.grid, order, _HEADS, _PATCH_SIZE)


def normalize(x: Operands) -> tf.Tensor:
    return layer_norm(x.grid["features"], x.vectors[0], x.vectors[1], epsilon=1e-5)


def transformer_cases(points: int) -> list[Case]:
    """Each size in each dtype. Attention is costly, so they get a fifth of `points`."""
    attention_ops = frozenset(["CurveOrder", "PatchAttention", "PatchAttentionGrad"])
    norm_ops = frozenset(["LayerNorm", "LayerNormGrad"])
    kinds = [
        *[(f"heads of {size}", attention_ops, 3 * _HEADS * size, attend) for size in HEAD_SIZES],
        *[(f"layer norm of {width}", norm_ops, width, normalize) for width in NORM_WIDTHS],
    ]
    return [
        Case(name, dtype, ops, functools.partial(_operands, channels, dtype, points // 5), function)
        for name, ops, channels, function in kinds
        for dtype in DTYPES
    ]


def _operands(channels: int, dtype: tf.DType, points: int) -> Operands:
    rng = np.random.default_rng(0)
    side = math.ceil(math.cbrt(2 * points))
    # TF32 holds values of float16 exactly. Rounded queries and keys would move the softmax by
    # nearly all of the tolerance, which is there for the kernel's own roundings.
    grid = random_grid(rng, [side] * 3, points, channels, tf.float16, _SAMPLES)
    return Operands(
        grid=with_features(grid, tf.cast(grid["features"], dtype)),
        vectors=tf.cast(rng.uniform(0.5, 1.5, (2, channels)), dtype),
    )
