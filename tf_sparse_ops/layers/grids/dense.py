"""Layers between grids, dense tensors and `tf.SparseTensor`."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.dense import (
    from_dense,
    from_sparse_tensor,
    to_dense,
    to_sparse_tensor,
)
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, require_grid, with_features
from tf_sparse_ops._ops.plumbing.checks import INT32_MIN, Sizes, checked_sizes, per_axis
from tf_sparse_ops.layers.base import (
    GridShapes,
    Shape,
    SparseLayer,
    checked_shape,
    grid_shapes,
    serializable,
)


class _FromGrid(SparseLayer):
    settings = ("extent",)

    def __init__(self, extent: Sizes | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.extent = None if extent is None else checked_sizes(extent, "extent", 0)

    def compute_output_shape(self, input_shape: GridShapes) -> Shape:
        require_grid(input_shape, self.name)
        columns = input_shape["coords"][-1]
        ndim = 0 if columns is None else columns - 1
        return None, *per_axis(self.extent, "extent", ndim), input_shape["features"][-1]


class _ToGrid(SparseLayer):
    def compute_output_shape(self, input_shape: Shape) -> GridShapes:
        if not 3 <= len(input_shape) <= 8:
            raise ValueError(
                f"{self.name} takes [batch, *extent, channels] with 1 to 6 extents, but got "
                f"{tuple(input_shape)}."
            )
        return grid_shapes(input_shape[-1], len(input_shape) - 1)


@serializable
class ToDense(_FromGrid):
    """`tso.to_dense` as a layer: features `[N, C]` to `[B, *extent, C]`.

    Args:
        extent: An int or one for each axis, in place of the grid's own extent. An unbounded grid
            needs an `extent`. Passing one also makes the output's shape static.

    >>> image = tso.layers.ToDense(extent=(64, 48))(tso.layers.GridInput(8, 2))
    >>> keras.layers.Conv2D(4, 3)(image).shape
    (None, 62, 46, 4)
    """

    def call(self, grid: GridLike) -> tf.Tensor:
        return to_dense(grid, extent=self.extent)


@serializable
class FromDense(_ToGrid):
    """`tso.from_dense` as a layer: `[B, *extent, C]` to features `[N, C]`.

    Cells are compared with the threshold before mixed precision rounds them.

    Args:
        threshold: A cell becomes a site if some channel's magnitude is above this.
        offset: An int or one for each axis, added to every position.
        shape: `(None, *extents)` of the grid. Cells that land outside it are dropped. By default
            the grid has the input's shape, or is unbounded if there is an `offset`.

    >>> tso.layers.FromDense(threshold=0.1)(keras.Input((28, 28, 1)))["coords"].shape
    (None, 3)
    """

    settings = ("threshold", "offset", "shape")

    def __init__(
        self,
        threshold: float = 0.0,
        *,
        offset: Sizes | None = None,
        shape: Sequence[int | None] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.threshold = float(threshold)
        self.offset = None if offset is None else checked_sizes(offset, "offset", INT32_MIN)
        self.shape = checked_shape(shape)

    def call(self, dense: tf.Tensor) -> SparseGrid:
        grid = from_dense(dense, **self.arguments())
        return with_features(grid, tf.cast(grid["features"], self.compute_dtype))


@serializable
class ToSparseTensor(_FromGrid):
    """`tso.to_sparse_tensor` as a layer: features `[N, C]` to a sparse `[B, *extent, C]`.

    Args:
        extent: An int or one for each axis, in place of the grid's own extent. An unbounded grid
            needs an `extent`. Passing one also makes the output's shape static.

    >>> tso.layers.ToSparseTensor(extent=64)(tso.layers.GridInput(8, 2)).sparse
    True
    """

    def output_spec(self, shape: Shape) -> keras.KerasTensor:
        return keras.KerasTensor(shape, self.compute_dtype, sparse=True)

    def call(self, grid: GridLike) -> tf.SparseTensor:
        return to_sparse_tensor(grid, extent=self.extent)


@serializable
class FromSparseTensor(_ToGrid):
    """`tso.from_sparse_tensor` as a layer: a sparse `[B, *extent, C]` to features `[N, C]`.

    >>> tso.layers.FromSparseTensor()(keras.Input((9, 9, 4), sparse=True))["features"].shape
    (None, 4)
    """

    def call(self, sparse: tf.SparseTensor) -> SparseGrid:
        grid = from_sparse_tensor(sparse)
        return with_features(grid, tf.cast(grid["features"], self.compute_dtype))
