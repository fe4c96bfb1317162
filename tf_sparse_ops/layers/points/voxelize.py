"""Layers from a batch of points to a grid."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, with_features
from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.points.voxelize import checked_reduce, from_coords, voxelize
from tf_sparse_ops.layers.base import (
    GridShapes,
    GridSpec,
    Shape,
    SparseLayer,
    checked_shape,
    grid_shapes,
    grid_spec,
    is_ragged,
    serializable,
)
from tf_sparse_ops.layers.points.masks import is_point_mask
from tf_sparse_ops.layers.points.training_checks import (
    require_a_point_inside,
    require_finite_padding,
)


def checked_voxel_size(voxel_size: Any) -> Any:
    """As plain numbers, which a config can hold."""
    sizes = np.asarray(voxel_size, np.float64)
    if sizes.ndim > 1 or not np.all((sizes > 0) & np.isfinite(sizes)):
        raise ValueError(
            f"`voxel_size` must be positive, one number or one an axis, but is {voxel_size!r}."
        )
    return sizes.tolist()


def checked_bounds(bounds: Any) -> Any:
    """As plain numbers, which a config can hold."""
    if bounds is None:
        return None
    corners = np.array(np.broadcast_arrays(*bounds), np.float64)
    if len(corners) != 2 or not np.all(np.isfinite(corners) & (corners[0] < corners[1])):
        raise ValueError(
            f"`bounds` must be finite (low, high) with low below high, but is {bounds!r}."
        )
    return corners.tolist()


def _joint_mask(*masks: Any) -> Any:
    """A point that had no site in another grid may have one in this, so its mask is no reason."""
    given = [tf.cast(m, tf.bool) for m in masks if m is not None and not is_point_mask(m)]
    return functools.reduce(operator.and_, given) if given else None


class _PointsToGrid(SparseLayer):
    def __init__(self, reduce: str, **kwargs: Any) -> None:
        # Keras would round the positions to the compute dtype.
        super().__init__(**{**kwargs, "autocast": False})
        self.reduce = checked_reduce(reduce)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Masks end here: a masked point is dropped."""

    def _output_shapes(self, points: Shape, features: Shape | None) -> tuple[GridShapes, Shape]:
        if len(points) != 3:
            raise ValueError(
                f"{self.name} takes a batch [batch, points, axes], but got {tuple(points)}. "
                "Add a batch axis to a single cloud, or `predict` and `fit` would cut it up."
            )
        columns = None if points[2] is None else 1 + points[2]
        channels = self._channels(1 if features is None else features[-1], points[2])
        return grid_shapes(channels, columns), tuple(points[:2])

    def _channels(self, given: int | None, ndim: int | None) -> int | None:
        return given

    def _output_specs(self, points: Any, features: Any) -> tuple[GridSpec, keras.KerasTensor]:
        grid, site = self._output_shapes(points.shape, getattr(features, "shape", None))
        site_spec = keras.KerasTensor(site, "int64", ragged=is_ragged(points))
        return grid_spec(grid, self.compute_dtype), site_spec

    def _to_merge(self, features: Any) -> Any:
        """Features are merged before mixed precision rounds them."""
        if features.dtype.is_integer and self.variable_dtype != "float64":
            return features  # The function makes float32 of them, and refuses to round one.
        return tf.cast(features, self.variable_dtype)

    def _apply(
        self, function: Callable[..., Any], points: Any, features: Any, mask: Any, training: Any
    ) -> tuple[SparseGrid, tf.Tensor]:
        self._output_shapes(points.shape, None)
        grid, site = function(
            points,
            None if features is None else self._to_merge(features),
            mask=mask,
            reduce=self.reduce,
        )
        merged = grid["features"]
        if training and features is not None:
            merged = require_finite_padding(merged, features, site, self.name)
        return with_features(grid, tf.cast(merged, self.compute_dtype)), site


@serializable
class Voxelize(_PointsToGrid):
    """`tso.voxelize` as a layer: points `[B, P, D]` and features `[B, P, C]` to `grid, site`.

    It drops the points that are not finite, or that the call's `mask` or a Keras mask excludes.
    Called with a `target`, it puts the points on that grid's sites, and drops the points that fall
    on no site.

    Args:
        voxel_size: A number, or one for each axis.
        bounds: `(low, high)`, each a number or one for each axis. Points outside are dropped. In
            training, it is an error if all points of a batch are dropped in this way. Without
            bounds, the grid is unbounded.
        reduce: How the points in a voxel merge: `"mean"`, `"sum"`, `"max"`, `"first"`, `"last"`,
            `"mode"`, or `"unique"`, for which two points in one voxel are an error.
        offsets: Appends D features: a point's place in its voxel, from -0.5 to 0.5.
        max_points: Merge only this many of a voxel's points, starting from the first.

    >>> points = keras.Input((None, 3), dtype="float64")
    >>> grid, site = tso.layers.Voxelize(voxel_size=0.05)(points, keras.Input((None, 4)))
    >>> grid["features"].shape, site.shape
    ((None, 4), (None, None))
    """

    settings = ("voxel_size", "bounds", "reduce", "offsets", "max_points")

    def __init__(
        self,
        voxel_size: Any,
        *,
        bounds: Any = None,
        reduce: str = "mean",
        offsets: bool = False,
        max_points: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(reduce, **kwargs)
        self.offsets = bool(offsets)
        self.max_points = None if max_points is None else checked_int(max_points, "max_points")
        self.voxel_size = checked_voxel_size(voxel_size)
        self.bounds = checked_bounds(bounds)

    def _channels(self, given: int | None, ndim: int | None) -> int | None:
        if not self.offsets:
            return given
        return None if given is None or ndim is None else given + ndim

    def build(self, points_shape: Shape, features_shape: Shape | None = None) -> None:
        self._output_shapes(points_shape, features_shape)

    def compute_output_shape(self, points_shape: Shape, features_shape: Shape | None = None) -> Any:
        return self._output_shapes(points_shape, features_shape)

    def compute_output_spec(
        self, points: Any, features: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        return self._output_specs(points, features)

    def call(
        self,
        points: tf.Tensor,
        features: tf.Tensor | None = None,
        mask: tf.Tensor | None = None,
        points_mask: tf.Tensor | None = None,
        features_mask: tf.Tensor | None = None,
        target: GridLike | None = None,
        training: bool | None = None,
    ) -> tuple[SparseGrid, tf.Tensor]:
        function = functools.partial(voxelize, target=target, **self.arguments())
        mask = _joint_mask(mask, points_mask, features_mask)
        grid, site = self._apply(function, points, features, mask, training)
        if training and self.bounds is not None and target is None:
            merged = require_a_point_inside(grid["features"], points, mask, self.bounds, self.name)
            grid = with_features(grid, merged)
        return grid, site


@serializable
class FromCoords(_PointsToGrid):
    """`tso.from_coords` as a layer: integers `[B, P, D]` and features `[B, P, C]` to `grid, site`.

    Padding must be excluded by the call's `mask` or by a Keras mask.

    Args:
        shape: `(None, *extents)`. By default the grid is unbounded.
        reduce: As in `Voxelize`.

    >>> coords = keras.Input((None, 2), dtype="int32")
    >>> grid, site = tso.layers.FromCoords(shape=(None, 64, 64))(coords, keras.Input((None, 4)))
    >>> grid["coords"].shape
    (None, 3)
    """

    settings = ("shape", "reduce")

    def __init__(
        self, shape: Sequence[int | None] | None = None, *, reduce: str = "mean", **kwargs: Any
    ) -> None:
        super().__init__(reduce, **kwargs)
        self.shape = checked_shape(shape)

    def build(self, coords_shape: Shape, features_shape: Shape | None = None) -> None:
        self._output_shapes(coords_shape, features_shape)

    def compute_output_shape(self, coords_shape: Shape, features_shape: Shape | None = None) -> Any:
        return self._output_shapes(coords_shape, features_shape)

    def compute_output_spec(
        self, coords: Any, features: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        return self._output_specs(coords, features)

    def call(
        self,
        coords: tf.Tensor,
        features: tf.Tensor | None = None,
        mask: tf.Tensor | None = None,
        coords_mask: tf.Tensor | None = None,
        features_mask: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tuple[SparseGrid, tf.Tensor]:
        function = functools.partial(from_coords, shape=self.shape)
        mask = _joint_mask(mask, coords_mask, features_mask)
        return self._apply(function, coords, features, mask, training)
