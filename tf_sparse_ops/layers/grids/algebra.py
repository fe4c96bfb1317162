"""Layers that take sites away, join grids, and compare them."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.algebra import add, append, match, prune
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, require_grid, with_features
from tf_sparse_ops._ops.grids.pyramid import coarsen
from tf_sparse_ops._ops.plumbing.checks import Sizes, checked_sizes
from tf_sparse_ops._ops.plumbing.tensors import TensorLike
from tf_sparse_ops.layers.base import (
    GridLayer,
    GridShapes,
    Shape,
    SparseLayer,
    channels_of,
    grid_shapes,
    serializable,
)


class _Join(SparseLayer):
    def compute_output_shape(self, input_shape: Sequence[GridShapes]) -> GridShapes:
        channels = channels_of(input_shape, self)
        known = set(channels) - {None}
        if len(known) > 1:
            raise ValueError(f"`inputs` must have equal channel counts, but have {channels}.")
        return grid_shapes(next(iter(known), None), input_shape[0]["coords"][-1])


@serializable
class Add(_Join):
    """`tso.add` as a layer: a list of grids with features `[Ni, C]` to `[M, C]` on all their sites.

    >>> grid = tso.layers.GridInput(8, 3)
    >>> tso.layers.Add()([grid, tso.layers.SubmanifoldConv(8, 3)(grid)])["features"].shape
    (None, 8)
    """

    def call(self, inputs: Sequence[GridLike]) -> SparseGrid:
        return add(inputs)


@serializable
class Append(_Join):
    """`tso.append` as a layer: a list of grids with features `[Ni, C]` to one with all samples.

    >>> grid = tso.layers.GridInput(8, 3)
    >>> tso.layers.Append()([grid, grid])["features"].shape
    (None, 8)
    """

    def call(self, inputs: Sequence[GridLike]) -> SparseGrid:
        return append(inputs)


@serializable
class Prune(GridLayer):
    """`tso.prune` as a layer: features `[N, C]` and bool `[N]` or `[N, 1]` to `[M, C]`.

    >>> grid = tso.layers.GridInput(8, 3)
    >>> scores = tso.layers.SubmanifoldConv(1, 1)(grid)["features"]
    >>> tso.layers.Prune()(grid, scores > 0)["features"].shape
    (None, 8)
    """

    def call(self, grid: GridLike, keep: TensorLike) -> SparseGrid:
        return prune(grid, keep)


@serializable
class Match(SparseLayer):
    """`tso.match` as a layer: two grids to int64 `[N]`, the row in `b` of each site of `a`, or -1.

    >>> a, b = tso.layers.GridInput(8, 3, name="a"), tso.layers.GridInput(1, 3, name="b")
    >>> tso.layers.Match()(a, b).shape
    (None,)
    """

    def compute_output_shape(self, a_shape: GridShapes, b_shape: GridShapes) -> Shape:
        require_grid(a_shape, "a")
        require_grid(b_shape, "b")
        return (None,)

    def output_spec(self, shape: Shape) -> keras.KerasTensor:
        return keras.KerasTensor(shape, "int64")

    def call(self, a: GridLike, b: GridLike) -> tf.Tensor:
        return match(a, b)


@serializable
class Coarsen(GridLayer):
    """`tso.coarsen` as a layer: a grid to the `target` at `floor(position / strides)`, `[M, 0]`.

    Args:
        strides: An int, or one for each axis.

    >>> grid = tso.layers.GridInput(8, 3)
    >>> down = tso.layers.SparseConv(16, 3, strides=2, padding=1)
    >>> down(grid, target=tso.layers.Coarsen(2)(grid))["features"].shape
    (None, 16)
    """

    settings = ("strides",)

    def __init__(self, strides: Sizes = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.strides = checked_sizes(strides, "strides")

    def output_channels(self, channels: int | None) -> int:
        return 0

    def call(self, grid: GridLike) -> SparseGrid:
        coarse = coarsen(grid, self.strides)
        return with_features(coarse, tf.cast(coarse["features"], self.compute_dtype))
