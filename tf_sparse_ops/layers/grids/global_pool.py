"""Layers between the sites of each sample and one row."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.grids.global_pool import REDUCTIONS, broadcast, global_pool
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, require_grid
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops.layers.base import (
    GridShapes,
    Shape,
    SparseLayer,
    grid_shapes,
    serializable,
)


@serializable
class GlobalPool(SparseLayer):
    """`tso.global_pool` as a layer: features `[N, C]` to `[B, C]`.

    Args:
        reduce: `"mean"`, `"sum"` or `"max"`, over the sites of each sample.

    >>> tso.layers.GlobalPool("max")(tso.layers.GridInput(8, 3)).shape
    (None, 8)
    """

    settings = ("reduce",)

    def __init__(self, reduce: str = "mean", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduce = checked_choice(reduce, "reduce", REDUCTIONS)

    def compute_output_shape(self, input_shape: GridShapes) -> Shape:
        require_grid(input_shape, self.name)
        return None, input_shape["features"][-1]

    def call(self, grid: GridLike) -> tf.Tensor:
        return global_pool(grid, reduce=self.reduce)


@serializable
class Broadcast(SparseLayer):
    """`tso.broadcast` as a layer: `[B, C]` and a grid to features `[N, C]` on its sites.

    >>> grid = tso.layers.GridInput(8, 3)
    >>> context = tso.layers.Broadcast()(tso.layers.GlobalPool()(grid), grid)
    >>> tso.layers.Concat()([grid, context])["features"].shape
    (None, 16)
    """

    def compute_output_shape(self, values_shape: Shape, grid_shape: GridShapes) -> GridShapes:
        require_grid(grid_shape, "grid")
        return grid_shapes(values_shape[-1], grid_shape["coords"][-1])

    def call(self, values: tf.Tensor, grid: GridLike) -> SparseGrid:
        return broadcast(values, grid)
