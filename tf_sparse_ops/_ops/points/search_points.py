"""Points as the searches take them."""

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.lineage import float64_sources
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_tensor, guarded, require_rank
from tf_sparse_ops._ops.points.cloud import as_positions

TREE_AXES = 3  # As in cc/core/points/clouds.h.
_ROUNDING_OF_FLOAT32 = 2.0**-24
_MEASURED_POINTS = 4096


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


def finely_placed_points(
    points: TensorLike, *, among: TensorLike | None = None, radius: float | None = None
) -> TensorLike:
    """`points`, behind a check that float32, if they have it, can tell neighbours apart.

    This is for points that Keras may have rounded.

    Args:
        points: One cloud, or a padded or ragged batch.
        among: The cloud whose spacing counts, if it is not their own.
        radius: That of the search. No sample counts as narrower, so that a few points that lie
            very close together, as in the corner of a tile, are not refused.
    """
    if not tf.is_tensor(points) or points.dtype != tf.float32:
        return points
    own = _measured(points)
    if own.shape.rank not in (2, 3) or not _are_positions(own):
        return points
    magnitude, width, count = _typical_sizes(own)
    if among is not None:
        others = _measured(among)
        if not others.shape[:-2].is_compatible_with(own.shape[:-2]) or others.shape.rank < 2:
            return points  # The search itself says what is wrong.
        _, width, count = _typical_sizes(others)
    spacing = tf.maximum(width, radius or 0) / tf.sqrt(count)
    is_coarse = (width > 0) & (magnitude * _ROUNDING_OF_FLOAT32 > 0.01 * spacing)
    message = (
        "These points lie so far from the origin that float32 rounds them by over 1% of their "
        "spacing, which changes their neighbours. Keep them in float64 from the start, as with "
        "keras.Input(..., dtype=tf.float64) and `autocast=False`, or subtract an origin in float64 "
        "first."
    )
    if isinstance(points, tf.RaggedTensor):
        values = guarded(points.flat_values, ~tf.reduce_any(is_coarse), message)
        return points.with_flat_values(values)
    return guarded(points, ~tf.reduce_any(is_coarse), message)


def _measured(cloud: TensorLike) -> tf.Tensor:
    """float32 and padded. The samples of a ragged batch are cut short, to bound the padding."""
    if isinstance(cloud, tf.RaggedTensor):
        cloud = tf.cast(cloud[:, :_MEASURED_POINTS], tf.float32).to_tensor(np.nan)
    return tf.stop_gradient(tf.cast(as_tensor(cloud, "points"), tf.float32))


def _typical_sizes(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each sample's distance from the origin, its width, and its number of points.

    The means are geometric, so that strays hardly move them. Points at the origin, which scanners
    write for a missing return, do not count at all.
    """
    magnitudes = tf.reduce_max(tf.abs(points), -1)
    counts = tf.reduce_all(tf.math.is_finite(points), -1) & (magnitudes > 0)
    magnitude = _geometric_mean(magnitudes, counts)
    oddness = tf.where(counts, tf.abs(magnitudes - magnitude[..., None]), np.inf)
    is_typical = counts & (oddness <= tf.reduce_min(oddness, -1, keepdims=True))
    typical = tf.reduce_max(tf.where(is_typical[..., None], points, -np.inf), -2, keepdims=True)
    steps = tf.reduce_max(tf.abs(points - typical), -1)
    width = 3 * _geometric_mean(steps, counts & (steps > 0))  # About right for a filled square.
    return magnitude, width, tf.reduce_sum(tf.cast(counts, tf.float32), -1)


def _geometric_mean(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """Along the last axis. It is NaN where nothing counts, which fails every comparison."""
    logs = tf.math.log(tf.where(counts, values, 1))
    return tf.exp(tf.reduce_sum(logs, -1) / tf.reduce_sum(tf.cast(counts, values.dtype), -1))
