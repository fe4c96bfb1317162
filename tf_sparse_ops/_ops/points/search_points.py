"""Points as the searches take them."""

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.lineage import float64_sources
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_tensor, guarded, require_rank
from tf_sparse_ops._ops.points.cloud import as_positions

TREE_AXES = 3  # As in cc/core/points/clouds.h.
_ROUNDING_OF_FLOAT32 = 2.0**-24


def as_search_points(points: TensorLike, name: str) -> tf.Tensor:
    """float32 or float64. Feature vectors, unlike positions, may come in a half type."""
    values = as_tensor(points, name)
    require_rank(values, name, [2, 3], "[points, axes] or [batch, points, axes]")
    if values.dtype in (tf.float16, tf.bfloat16) and not _are_positions(values):
        return tf.cast(values, tf.float32)
    values = as_positions(values)
    return finely_placed_points(values) if float64_sources(values) else values


def _are_positions(points: tf.Tensor) -> bool:
    return points.shape.rank is None or (points.shape[-1] or 0) <= TREE_AXES


def finely_placed_points(points: TensorLike) -> TensorLike:
    """`points`, behind a check that float32, if they have it, can tell neighbours apart.

    This is for points that Keras may have rounded. Their spacing is taken as that of as many points
    on a square as wide as their sample.
    """
    if isinstance(points, tf.RaggedTensor):
        is_plain = points.ragged_rank == 1
        return points.with_values(finely_placed_points(points.values)) if is_plain else points
    is_float32 = tf.is_tensor(points) and points.dtype == tf.float32
    if not is_float32 or points.shape.rank not in (2, 3) or not _are_positions(points):
        return points
    values = tf.stop_gradient(points)
    is_real = tf.reduce_all(tf.math.is_finite(values), -1, keepdims=True)
    highest, negated_lowest = (
        tf.reduce_max(tf.where(is_real, signed, -np.inf), -2) for signed in (values, -values)
    )
    width = tf.reduce_max(highest + negated_lowest, -1)
    error = tf.reduce_max(tf.maximum(highest, negated_lowest), -1) * _ROUNDING_OF_FLOAT32
    count = tf.reduce_sum(tf.cast(is_real, tf.float32), [-2, -1])
    is_coarse = (width > 0) & (error * tf.sqrt(count) > 0.01 * width)
    message = (
        "These points lie so far from the origin that float32 rounds them by over 1% of their "
        "spacing, which changes their neighbours. Keep them in float64 from the start, as with "
        "keras.Input(..., dtype=tf.float64) and `autocast=False`, or subtract an origin in float64 "
        "first."
    )
    return guarded(points, ~tf.reduce_any(is_coarse), message)
