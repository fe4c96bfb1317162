"""The search for neighbours. Unlike the op it tries all pairs, a block of queries at a time."""

import math
from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.points.batches import (
    as_padded,
    is_batch,
    like_given,
    squared_distances,
    with_same_samples,
)
from tf_sparse_ops._deploy.portable.points.gather_points import sparse_ops_gather_points
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, guarded

_VALUES_IN_BLOCK = 1 << 22


def sparse_ops_nearest_neighbors(
    points: tf.Tensor,
    queries: tf.Tensor,
    radius: TensorLike,
    point_splits: Sequence[tf.Tensor],
    query_splits: Sequence[tf.Tensor],
    *,
    k: int,
) -> tuple[tf.Tensor, tf.Tensor]:
    if is_batch(points, point_splits) != is_batch(queries, query_splits):
        raise ValueError("`points` and `queries` must both be batches, or both be single clouds.")
    found = tf.cast(as_padded(points, point_splits), tf.float64)
    asked = tf.cast(as_padded(queries, query_splits), tf.float64)
    asked = with_same_samples(asked, tf.shape(found)[0], tf.shape(asked)[0])
    has_same_axes = tf.shape(found)[2] == tf.shape(asked)[2]
    asked = guarded(asked, has_same_axes, "`queries` must have the axes of `points`.")
    limit = float(tf.get_static_value(radius))
    indices = _search(tf.stop_gradient(found), tf.stop_gradient(asked), k, limit)

    # The choices come before the arithmetic, so that no NaN of padding reaches a gradient.
    steps = asked[:, :, None] - sparse_ops_gather_points(found, indices, [], [])
    steps = tf.where(indices[..., None] >= 0, steps, 0)
    squares = squared_distances(steps, tf.zeros_like(steps))
    roots = tf.where(squares > 0, tf.sqrt(tf.where(squares > 0, squares, 1)), 0)
    distances = tf.cast(tf.where(indices >= 0, roots, math.inf), points.dtype)
    shape = [*queries.shape[:-1], k]
    return (
        tf.ensure_shape(like_given(indices, queries, query_splits), shape),
        tf.ensure_shape(like_given(distances, queries, query_splits), shape),
    )


def _search(points: tf.Tensor, queries: tf.Tensor, k: int, radius: float) -> tf.Tensor:
    """`[B, Q, k]`, for two padded batches."""
    padding = [[0, 0], [0, tf.maximum(k - tf.shape(points)[1], 0)], [0, 0]]
    points = tf.pad(points, padding, constant_values=math.nan)
    is_real = tf.reduce_all(tf.math.is_finite(points), -1)[:, None]
    block = tf.maximum(_VALUES_IN_BLOCK // tf.maximum(tf.size(points), 1), 1)

    def search_block(
        number: tf.Tensor, results: tf.TensorArray
    ) -> tuple[tf.Tensor, tf.TensorArray]:
        own = queries[:, number * block : (number + 1) * block]
        squares = squared_distances(own[:, :, None], points[:, None])
        counts = is_real & tf.reduce_all(tf.math.is_finite(own), -1, keepdims=True)
        # Of equal values, `top_k` puts the one with the lower index first.
        negated, indices = tf.math.top_k(tf.where(counts, -squares, -math.inf), k)
        is_found = (negated > -math.inf) & (tf.sqrt(-negated) <= radius)
        found = tf.where(is_found, tf.cast(indices, tf.int64), -1)
        return number + 1, results.write(number, tf.transpose(found, [1, 0, 2]))

    # One more block than the queries fill, so that there is a result to join even for none.
    blocks = tf.shape(queries)[1] // block + 1
    results = tf.TensorArray(tf.int64, blocks, infer_shape=False, element_shape=[None, None, k])
    _, results = tf.while_loop(
        lambda number, _: number < blocks, search_block, (0, results), parallel_iterations=1
    )
    shape = [tf.shape(queries)[1], tf.shape(queries)[0], k]
    return tf.transpose(tf.reshape(results.concat(), shape), [1, 0, 2])
