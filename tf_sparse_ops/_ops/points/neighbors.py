"""The exact search for nearest neighbours."""

import math
import numbers
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, optional, unneeded_inputs
from tf_sparse_ops._ops.points.cloud import Cloud
from tf_sparse_ops._ops.points.search_points import as_search_points

MOST_NEIGHBORS = 1024  # As in cc/core/points/neighbors.h.


def knn(
    points: TensorLike, k: int, *, queries: TensorLike | None = None, radius: float | None = None
) -> tuple[Any, Any]:
    """Finds each query's `k` nearest points in its own sample. The search is exact.

    Neighbours come nearest first, and the lower index wins a tie. A point that is not finite is
    padding: it is never found, and finds nothing. [Neighbours](neighbors.md) shows some uses.

    Args:
        points: One cloud `[P, D]`, or a padded or ragged batch `[B, P, D]`, for any D. They keep
            float32 or float64, and integers become float64.
        k: From 1 to 1,024.
        queries: `[Q, D]`, or a padded or ragged batch `[B, Q, D]`. By default each point is a
            query, and finds itself, at a distance of 0.
        radius: Only the points at this distance or nearer count. With a radius, a model has a
            receptive field, and can run in tiles.

    Returns:
        `indices` and Euclidean `distances`, both `[..., Q, k]` and ragged if the queries are. An
        index is int64, and counts from the start of its sample. A missing neighbour has the index
        -1 and an infinite distance. Distances have gradients to both clouds, which are 0 where a
        distance is 0 or infinite.

    >>> indices, distances = tso.knn([[5.0], [1.0], [3.0], [9.0]], 3, queries=[[2.0]], radius=2)
    >>> indices.numpy().tolist(), distances.numpy().tolist()
    ([[1, 2, -1]], [[1.0, 1.0, inf]])
    """
    cloud = asking = Cloud(points, "points")
    values = asked = as_search_points(cloud.values, "points")
    if queries is not None:
        asking = Cloud(queries, "queries")
        asked = as_search_points(asking.values, "queries")
    if asked.dtype != values.dtype:
        values, asked = tf.cast(values, tf.float64), tf.cast(asked, tf.float64)
    radius = checked_radius(radius)
    indices, distances = raw_ops.sparse_ops_nearest_neighbors(
        values,
        asked,
        host_argument(math.inf if radius is None else radius, tf.float64),
        optional(cloud.row_splits),
        optional(asking.row_splits),
        k=checked_k(k),
    )
    return asking.like_points(indices), asking.like_points(distances)


def checked_k(k: int) -> int:
    if checked_int(k, "k") > MOST_NEIGHBORS:
        raise ValueError(f"`k` must be at most {MOST_NEIGHBORS}, but is {k}.")
    return int(k)


def checked_radius(radius: Any) -> float | None:
    if radius is None:
        return None
    if not isinstance(radius, numbers.Real) or not float(radius) >= 0:
        raise ValueError(f"`radius` must be a plain number from 0 up, but is {radius!r}.")
    return float(radius) if math.isfinite(radius) else None


@tf.RegisterGradient("SparseOps>NearestNeighbors")
def _neighbors_grad(op: tf.Operation, _: tf.Tensor, grad: tf.Tensor) -> list[tf.Tensor | None]:
    points, queries, _, *splits = op.inputs
    indices, distances = op.outputs
    count = op.get_attr("has_point_splits")
    both_splits = splits[:count], splits[count:]
    has_slope = (distances > 0) & (distances < math.inf)
    neighbors = raw_ops.sparse_ops_gather_points(points, indices, *both_splits)
    # The choices come before the arithmetic, so that no NaN of padding reaches any derivative.
    steps = tf.where(has_slope[..., None], queries[..., None, :] - neighbors, 0)
    directions = steps / tf.where(has_slope, distances, 1)[..., None]
    pulls = directions * tf.where(has_slope, grad, 0)[..., None]
    to_points = None
    if 0 not in unneeded_inputs(op):
        to_points = raw_ops.sparse_ops_gather_points_grad(points, indices, -pulls, *both_splits)
    return [to_points, tf.reduce_sum(pulls, -2), None, *[None] * len(splits)]
