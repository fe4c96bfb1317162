"""One level of PointNet++ (Qi and others, 2017)."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_int, checked_sizes
from tf_sparse_ops._ops.plumbing.tensors import guarded
from tf_sparse_ops._ops.points.cloud import Cloud
from tf_sparse_ops._ops.points.farthest_points import farthest_points
from tf_sparse_ops._ops.points.gather_points import gather_points
from tf_sparse_ops._ops.points.neighbors import checked_k, checked_radius, knn
from tf_sparse_ops._ops.points.search_points import as_search_points, finely_placed_points
from tf_sparse_ops.layers.base import Shape, serializable
from tf_sparse_ops.layers.points.masks import with_point_mask, without_masked_points
from tf_sparse_ops.layers.points.neighbors import PointLayer, search_dtype


@serializable
class SetAbstraction(PointLayer):
    """A level of PointNet++: points `[B, P, D]` and features `[B, P, C]` to fewer of both.

    It takes `count` centres with `farthest_points`, and finds each centre's `k` nearest points. A
    neighbour's step from its centre is joined with its features, and passes through a `Dense`, a
    batch norm and a ReLU for each of `filters`. The centre keeps the largest of each channel.

    It returns the centres `[B, count, D]` and their features `[B, count, filters[-1]]`, which can
    go straight to the next level. In a sample with too few points, the spare centres are NaN, and
    their features are zeros with a Keras mask. Padding and missing neighbours count in no
    statistic. The call's `features` may be left out.

    Args:
        count: The centres to take from each sample.
        k: The most neighbours of a centre, itself included.
        filters: The width of each dense layer.
        radius: Only the points at this distance or nearer are neighbours.
        momentum: The momentum of batch norm's moving statistics.

    >>> level = tso.layers.SetAbstraction(256, 16, [32, 64], radius=0.5)
    >>> centers, features = level(keras.Input((None, 3), dtype="float64"))
    >>> centers.shape, features.shape
    ((None, 256, 3), (None, 256, 64))
    """

    settings = ("count", "k", "filters", "radius", "momentum")

    def __init__(
        self,
        count: int,
        k: int,
        filters: Sequence[int],
        *,
        radius: float | None = None,
        momentum: float = 0.9,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.count, self.k = checked_int(count, "count"), checked_k(k)
        self.filters = checked_sizes(filters, "filters")
        if not isinstance(self.filters, tuple) or not self.filters:
            raise ValueError(f"`filters` must list at least one width, but is {filters!r}.")
        self.radius, self.momentum = checked_radius(radius), momentum
        shared = self.shared_settings()
        # `tf.train.Checkpoint` finds attributes, and would not find the layers in a list.
        for index, width in enumerate(self.filters):
            setattr(self, f"dense_{index}", keras.layers.Dense(width, use_bias=False, **shared))
            norm = keras.layers.BatchNormalization(momentum=momentum, **shared)
            setattr(self, f"norm_{index}", norm)

    def _stages(self) -> list[tuple[keras.Layer, keras.Layer]]:
        indices = range(len(self.filters))
        return [(getattr(self, f"dense_{i}"), getattr(self, f"norm_{i}")) for i in indices]

    def build(self, points_shape: Shape, features_shape: Shape | None = None) -> None:
        shapes = [points_shape] if features_shape is None else [points_shape, features_shape]
        if any(len(shape) != 3 or shape[-1] is None for shape in shapes):
            raise ValueError(
                f"{self.name} takes points [batch, points, axes] and features [batch, points, "
                f"channels] with known last sizes, but got {shapes}. Give one cloud a batch axis, "
                "and make a ragged batch with `ragged_rank=1`."
            )
        channels = sum(shape[-1] or 0 for shape in shapes)
        for (dense, norm), width in zip(self._stages(), self.filters, strict=True):
            dense.build((None, None, None, channels))
            norm.build((None, None, None, width))
            channels = width

    def compute_output_shape(
        self, points_shape: Shape, features_shape: Shape | None = None
    ) -> tuple[Shape, Shape]:
        rows = points_shape[0], self.count
        return (*rows, points_shape[-1]), (*rows, self.filters[-1])

    def compute_output_spec(self, points: Any, features: Any = None, **kwargs: Any) -> Any:
        shapes, dtypes = (
            self.compute_output_shape(points.shape),
            (search_dtype(points), self.compute_dtype),
        )
        return tuple(map(keras.KerasTensor, shapes, dtypes))

    def call(
        self, points: Any, features: Any = None, training: bool | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        points = finely_placed_points(without_masked_points(points), radius=self.radius)
        points, features = _checked_inputs(points, features)
        taken = farthest_points(points, self.count)
        centers = gather_points(points, taken, fill=math.nan)
        indices, _ = knn(points, self.k, queries=centers, radius=self.radius)
        is_found = indices >= 0
        # Steps are taken in the points' own precision, which map coordinates need.
        steps = gather_points(points, indices) - centers[:, :, None]
        parts = [tf.where(is_found[..., None], steps, 0)]
        parts += [] if features is None else [gather_points(features, indices)]
        x = tf.concat([tf.cast(part, self.compute_dtype) for part in parts], -1)
        for dense, norm in self._stages():
            x = tf.nn.relu(norm(dense(x), mask=is_found, training=training))
        # After a ReLU, a missing neighbour's 0 is never above the largest.
        pooled = tf.reduce_max(tf.where(is_found[..., None], x, tf.zeros_like(x)), 2)
        return centers, with_point_mask(pooled, taken >= 0)


def _checked_inputs(points: Any, features: Any) -> tuple[Any, Any]:
    """The points in float32 or float64, and the features behind a check that they match those."""
    cloud = Cloud(points, "points")
    positions = as_search_points(cloud.values, "points")
    if features is None:
        return cloud.like_points(positions), None
    values = cloud.laid_out(features, "features")
    shapes = tf.shape(positions)[:-1], tf.shape(values)[:-1]
    message = "`features` must have a row for each point, but the two have these rows:"
    values = guarded(values, tf.reduce_all(shapes[0] == shapes[1]), message, *shapes)
    return cloud.like_points(positions), cloud.like_points(values)
