"""Layers that search among points."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.points.farthest_points import farthest_points
from tf_sparse_ops._ops.points.gather_points import gather_points
from tf_sparse_ops._ops.points.neighbors import checked_k, checked_radius, knn
from tf_sparse_ops._ops.points.search_points import finely_placed_points
from tf_sparse_ops.layers.base import Shape, SparseLayer, is_ragged, serializable
from tf_sparse_ops.layers.points.masks import without_masked_points


class PointLayer(SparseLayer):
    """Keras would round the points to the compute dtype, so it casts nothing."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Its rows are not those of its first input."""


def search_dtype(*clouds: Any) -> str:
    """That of the distances between symbolic clouds."""
    narrow = ("float32", "float16", "bfloat16")
    dtypes = [keras.backend.standardize_dtype(cloud.dtype) for cloud in clouds]
    return "float32" if all(dtype in narrow for dtype in dtypes) else "float64"


@serializable
class KNN(PointLayer):
    """`tso.knn` as a layer: points `[B, P, D]` to indices and distances `[B, Q, k]`.

    The call also takes `queries`. Points that are not finite, or that a Keras mask hides, are
    padding. Keras may have rounded float32 points, so those are refused where they lie too far from
    the origin for their spacing.

    Args:
        k: The neighbours to find for each query, at most 1,024.
        radius: Only the points at this distance or nearer count.

    >>> indices, distances = tso.layers.KNN(16, radius=0.5)(keras.Input((None, 3)))
    >>> indices.shape, distances.dtype
    ((None, None, 16), 'float32')
    """

    settings = ("k", "radius")

    def __init__(self, k: int, *, radius: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.k, self.radius = checked_k(k), checked_radius(radius)

    def compute_output_shape(
        self, points_shape: Shape, queries_shape: Shape | None = None
    ) -> tuple[Shape, Shape]:
        shape = (*(queries_shape or points_shape)[:-1], self.k)
        return shape, shape

    def compute_output_spec(self, points: Any, queries: Any = None, **kwargs: Any) -> Any:
        asking = points if queries is None else queries
        return tuple(
            keras.KerasTensor((*asking.shape[:-1], self.k), dtype, ragged=is_ragged(asking))
            for dtype in ("int64", search_dtype(points, asking))
        )

    def call(self, points: tf.Tensor, queries: tf.Tensor | None = None) -> tuple[Any, Any]:
        points = finely_placed_points(without_masked_points(points), radius=self.radius)
        if queries is not None:
            queries = without_masked_points(queries)
            queries = finely_placed_points(queries, among=points, radius=self.radius)
        return knn(points, self.k, queries=queries, radius=self.radius)


@serializable
class FarthestPoints(PointLayer):
    """`tso.farthest_points` as a layer: points `[B, P, D]` to indices `[B, count]`.

    It treats padding and float32 as `KNN` does.

    Args:
        count: The points to take from each sample.

    >>> tso.layers.FarthestPoints(512)(keras.Input((None, 3))).shape
    (None, 512)
    """

    settings = ("count",)

    def __init__(self, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = checked_int(count, "count")

    def compute_output_shape(self, points_shape: Shape) -> Shape:
        return (*points_shape[:-2], self.count)

    def output_spec(self, shape: Shape) -> keras.KerasTensor:
        return keras.KerasTensor(shape, "int64")

    def call(self, points: tf.Tensor) -> tf.Tensor:
        return farthest_points(finely_placed_points(without_masked_points(points)), self.count)


@serializable
class GatherPoints(PointLayer):
    """`tso.gather_points` as a layer: features `[B, P, C]` and indices `[B, ...]` to `[B, ..., C]`.

    The features keep their dtype, since they may be positions or classes.

    Args:
        fill: What the index -1 gets. For points, pass NaN.

    >>> points = keras.Input((None, 3), dtype="float64")
    >>> tso.layers.GatherPoints()(points, tso.layers.KNN(8)(points)[0]).shape
    (None, None, 8, 3)
    """

    settings = ("fill",)

    def __init__(self, *, fill: float = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fill = float(fill)

    def compute_output_shape(self, features_shape: Shape, indices_shape: Shape) -> Shape:
        return (*indices_shape, features_shape[-1])

    def compute_output_spec(self, features: Any, indices: Any, **kwargs: Any) -> keras.KerasTensor:
        has_channels = len(features.shape) - is_ragged(features) > 1
        shape = (*indices.shape, features.shape[-1]) if has_channels else indices.shape
        return keras.KerasTensor(shape, features.dtype, ragged=is_ragged(indices))

    def call(self, features: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
        return gather_points(features, indices, fill=self.fill)
