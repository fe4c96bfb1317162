"""Attention within patches along a space-filling curve."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.attention import patch_attention
from tf_sparse_ops._ops.grids.curves import CURVES, CurveDepth, checked_depth, curve_order
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, sites_of
from tf_sparse_ops._ops.grids.rotary import checked_rotary_base, rotary_frequencies, rotate
from tf_sparse_ops._ops.plumbing.checks import checked_choice, checked_int, checked_int32
from tf_sparse_ops._ops.plumbing.tensors import as_integers, require_rank
from tf_sparse_ops.layers.base import (
    GridLayer,
    GridShapes,
    known_channels,
    require_built_channels,
    serializable,
)
from tf_sparse_ops.layers.grids.linear import Linear


def shuffled_curves(seed_generator: keras.random.SeedGenerator) -> tf.Tensor:
    """The indices of the four curves, in a random order."""
    draws = keras.random.uniform([len(CURVES)], dtype="float32", seed=seed_generator)
    return tf.cast(tf.argsort(draws), tf.int64)


def _checked_curve_index(value: Any) -> int | tf.Tensor:
    if tf.is_tensor(value):  # Its value is checked where it picks the order.
        index = as_integers(value, "curve_index")
        require_rank(index, "curve_index", [0], "[]")
        return index
    if checked_int(value, "curve_index", 0) >= len(CURVES):
        raise ValueError(f"`curve_index` must be from 0 to {len(CURVES) - 1}, but is {value}.")
    return int(value)


@serializable
class PatchAttention(GridLayer):
    """Self-attention within patches along a curve: features `[N, C]` to `[N, C]`.

    This is the attention of Point Transformer V3, with its linear layers before and after. Each
    sample's sites are sorted along the curve, and cut into patches. The sites that are left over
    after the last full patch attend to the sample's last `patch_size` sites. A sample with fewer
    sites than that is one short patch. No patch crosses samples. No scores are stored, so memory
    grows only with the sites.

    A sample's result does not depend on its batch. Near the origin, the curve starts at 0, as in
    the original. Along an axis on which the sample has negative positions, the curve starts at the
    sample's lowest position. A sample that reaches 65,536 voxels from the origin, as at map
    coordinates, is first moved so that it starts at 0 on every axis. With more than 3 axes, that
    distance is `2^(48 // D)` voxels.

    The call's `curve_index`, an integer or a scalar tensor from 0 to 3, overrides `curve`. The
    curves are numbered in the order in which `curve` lists them below.

    Args:
        heads: The number of attention heads. It must divide C.
        patch_size: The sites in a patch.
        rotary_base: Turns queries and keys by their positions, as LitePT does with a base of 100.
            A score then also depends on the step between its two sites. The angles range from 1
            radian a cell down towards `1 / rotary_base`, so the base is at least 1. A head's size,
            `C / heads`, must be a multiple of twice the number of axes.
            [Semantics](semantics.md#curves-and-attention) has the formula.
        curve: `"z"`, `"z-trans"`, `"hilbert"` or `"hilbert-trans"`.
        depth: As in `tso.curve_codes`. A sample that reaches past `2^depth` is also moved to start
            at 0, and the curve is extended to cover the whole sample.
        shuffle: In training, draw one of the four curves at each call.
        seed: The seed of the layer's Keras seed generator.

    >>> attention = tso.layers.PatchAttention(4, 256, curve="hilbert")
    >>> attention(tso.layers.GridInput(64, 3))["features"].shape
    (None, 64)
    """

    settings = ("heads", "patch_size", "rotary_base", "curve", "depth", "shuffle", "seed")
    spare_cells = 0  # See `CurveDepth`.

    def __init__(
        self,
        heads: int,
        patch_size: int,
        *,
        rotary_base: float | None = None,
        curve: str = "z",
        depth: int | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads = checked_int(heads, "heads")
        self.patch_size = checked_int32(patch_size, "patch_size")
        self.rotary_base = None if rotary_base is None else checked_rotary_base(rotary_base)
        self.curve = checked_choice(curve, "curve", CURVES)
        self.depth = checked_depth(depth)
        self.shuffle, self.seed = bool(shuffle), seed
        self.seed_generator = keras.random.SeedGenerator(seed) if shuffle else None

    def build(self, input_shape: GridShapes) -> None:
        channels = self.input_channels = known_channels(input_shape, self)
        if channels % self.heads:
            raise ValueError(
                f"`heads` must divide the {channels} channels of `features`, but is {self.heads}."
            )
        shared = self.shared_settings()
        self.qkv = Linear(3 * channels, name="qkv", **shared)
        self.projection = Linear(channels, name="projection", **shared)
        self.qkv.build(input_shape)
        self.projection.build(input_shape)
        if self.rotary_base is not None:  # Refuses a head that it cannot turn.
            ndim = input_shape["coords"][-1] - 1  # type: ignore[operator]
            rotary_frequencies(channels // self.heads, ndim, self.rotary_base)

    def output_channels(self, channels: int | None) -> int | None:
        require_built_channels(channels, self)
        return channels

    def call(
        self, grid: GridLike, curve_index: Any = None, training: bool | None = None
    ) -> SparseGrid:
        if curve_index is None and training and self.shuffle:
            curve_index = shuffled_curves(self.seed_generator)[0]
        elif curve_index is None:
            curve_index = CURVES.index(self.curve)
        else:
            curve_index = _checked_curve_index(curve_index)
        qkv = self.qkv(grid)
        if self.rotary_base is not None:
            qkv = rotate(qkv, self.heads, self.rotary_base)
        order = curve_order(sites_of(qkv), CurveDepth(self.depth, self.spare_cells), curve_index)
        return self.projection(patch_attention(qkv, order, self.heads, self.patch_size))
