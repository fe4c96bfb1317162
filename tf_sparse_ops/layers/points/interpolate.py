"""Layers that read a grid at given points or positions."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, require_grid, with_features
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.points.cloud import as_positions
from tf_sparse_ops._ops.points.interpolate import ANCHORS, interpolate
from tf_sparse_ops._ops.points.lookup import lookup
from tf_sparse_ops.layers.base import (
    GridShapes,
    GridSpec,
    Shape,
    SparseLayer,
    is_ragged,
    serializable,
)
from tf_sparse_ops.layers.points.masks import with_point_mask
from tf_sparse_ops.layers.points.voxelize import checked_bounds, checked_voxel_size


@serializable
class Interpolate(SparseLayer):
    """`tso.interpolate` as a layer: a grid and points `[B, P, D]` to `[B, P, C]`.

    A point that is not finite, such as padding, is masked as in `ToPoints`.

    Args:
        voxel_size: The size of the grid's voxels: a number, or one for each axis.
        bounds: The bounds that the grid was voxelized with.
        anchor: A site's value lies at its voxel's `"center"` or low `"corner"`.
        normalize: Divide by the total weight of the sites that are present.

    >>> points = keras.Input((None, 3), dtype="float64")
    >>> grid, _ = tso.layers.Voxelize(0.1)(points, keras.Input((None, 4)))
    >>> tso.layers.Interpolate(0.1, normalize=True)(grid, points).shape
    (None, None, 4)
    """

    settings = ("voxel_size", "bounds", "anchor", "normalize")

    def __init__(
        self,
        voxel_size: Any,
        *,
        bounds: Any = None,
        anchor: str = "center",
        normalize: bool = False,
        **kwargs: Any,
    ) -> None:
        # Keras would round the points to the compute dtype.
        super().__init__(**{**kwargs, "autocast": False})
        self.voxel_size = checked_voxel_size(voxel_size)
        self.bounds = checked_bounds(bounds)
        self.anchor = checked_choice(anchor, "anchor", tuple(ANCHORS))
        self.normalize = bool(normalize)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Every point is served, masked or not."""

    def build(self, grid_shape: GridShapes, points_shape: Shape) -> None:
        require_grid(grid_shape, "grid")

    def compute_output_shape(self, grid_shape: GridShapes, points_shape: Shape) -> Shape:
        return (*points_shape[:-1], grid_shape["features"][-1])

    def compute_output_spec(self, grid: GridSpec, points: Any, **kwargs: Any) -> keras.KerasTensor:
        shape = (*points.shape[:-1], grid["features"].shape[-1])
        return keras.KerasTensor(shape, self.compute_dtype, ragged=is_ragged(points))

    def call(self, grid: GridLike, points: tf.Tensor) -> tf.Tensor:
        grid = with_features(grid, tf.cast(grid["features"], self.compute_dtype))
        values = interpolate(grid, points, **self.arguments())
        if isinstance(points, tf.RaggedTensor):
            return values
        return with_point_mask(values, tf.reduce_all(tf.math.is_finite(as_positions(points)), -1))


@serializable
class Lookup(SparseLayer):
    """`tso.lookup` as a layer: a grid and integers `[..., 1 + D]` to int64 rows `[...]`.

    >>> grid = tso.layers.GridInput(8, 3)
    >>> tso.layers.Lookup()(grid, grid["coords"] + np.array([0, 0, 0, 1])).shape
    (None,)
    """

    def compute_output_shape(self, grid_shape: GridShapes, coords_shape: Shape) -> Shape:
        require_grid(grid_shape, "grid")
        return tuple(coords_shape[:-1])

    def output_spec(self, shape: Shape) -> keras.KerasTensor:
        return keras.KerasTensor(shape, "int64")

    def call(self, grid: GridLike, coords: tf.Tensor) -> tf.Tensor:
        return lookup(grid, coords)
