"""The layer from a grid back to its points."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, require_grid
from tf_sparse_ops._ops.grids.numbering import are_looked_up
from tf_sparse_ops._ops.plumbing.tensors import as_integers
from tf_sparse_ops._ops.points.features import to_points
from tf_sparse_ops.layers.base import (
    GridShapes,
    GridSpec,
    Shape,
    SparseLayer,
    is_ragged,
    serializable,
)
from tf_sparse_ops.layers.points.masks import with_point_mask


@serializable
class ToPoints(SparseLayer):
    """`tso.to_points` as a layer: a grid and `site` `[B, P]` to `[B, P, C]`.

    A point with no site, such as padding, gets zeros and a Keras mask. Losses and metrics then
    leave it out.

    >>> grid, site = tso.layers.Voxelize(0.1)(keras.Input((None, 3)))
    >>> tso.layers.ToPoints()(grid, site).shape
    (None, None, 1)
    """

    def build(self, grid_shape: GridShapes, site_shape: Shape) -> None:
        require_grid(grid_shape, "grid")

    def compute_output_shape(self, grid_shape: GridShapes, site_shape: Shape) -> Shape:
        return (*site_shape, grid_shape["features"][-1])

    def compute_output_spec(
        self, grid: GridSpec, site: keras.KerasTensor, **kwargs: Any
    ) -> keras.KerasTensor:
        shape = (*site.shape, grid["features"].shape[-1])
        return keras.KerasTensor(shape, self.compute_dtype, ragged=is_ragged(site))

    def call(self, grid: GridLike, site: tf.Tensor) -> tf.Tensor:
        values = to_points(grid, site)
        if isinstance(site, tf.RaggedTensor) or are_looked_up(site):
            return values
        return with_point_mask(values, as_integers(site, "site") >= 0)
