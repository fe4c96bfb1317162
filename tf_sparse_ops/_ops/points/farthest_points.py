"""Farthest-point sampling."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument, on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_integers, optional
from tf_sparse_ops._ops.points.cloud import Cloud
from tf_sparse_ops._ops.points.search_points import as_search_points


def farthest_points(points: TensorLike, count: Any) -> tf.Tensor:
    """Chooses `count` points of each sample that are spread evenly over it.

    It starts at the sample's first real point, and then always takes the point that is farthest
    from all that it has taken. The lower index wins a tie, and no index is taken twice. To start
    elsewhere, shuffle the points.

    Args:
        points: One cloud `[P, D]`, or a padded or ragged batch `[B, P, D]`, as in `knn`.
        count: An integer, or a scalar tensor.

    Returns:
        int64 `[count]` or `[B, count]`, in the order of taking. Indices count from the start of
        their sample, and -1 follows when a sample has no more points.

    >>> tso.farthest_points([[5.0], [1.0], [3.0], [9.0]], 5).numpy().tolist()
    [0, 1, 3, 2, -1]
    """
    cloud = Cloud(points, "points")
    if tf.is_tensor(count):
        with on_host():
            count = as_integers(count, "count")
    else:
        count = host_argument(checked_int(count, "count", 0), tf.int64)
    return raw_ops.sparse_ops_farthest_points(
        as_search_points(cloud.values, "points"), count, optional(cloud.row_splits)
    )


tf.no_gradient("SparseOps>FarthestPoints")
