"""One cloud, a padded batch and a ragged batch, all as a padded batch."""

import math
from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.points.features import rows_or_zeros
from tf_sparse_ops._ops.plumbing.tensors import guarded


def as_padded(points: tf.Tensor, splits: Sequence[tf.Tensor]) -> tf.Tensor:
    """`[B, P, D]`, padded with NaN."""
    if not splits:
        return points if points.shape.rank == 3 else points[None]
    starts, lengths = splits[0][:-1, None], (splits[0][1:] - splits[0][:-1])[:, None]
    steps = tf.range(tf.maximum(tf.reduce_max(lengths), 0))
    values = rows_or_zeros(points, tf.where(steps < lengths, starts + steps, -1))
    return tf.where((steps < lengths)[..., None], values, tf.constant(math.nan, points.dtype))


def like_given(padded: tf.Tensor, given: tf.Tensor, splits: Sequence[tf.Tensor]) -> tf.Tensor:
    """Undoes `as_padded`, for a result with a row for each of its points."""
    if not splits:
        return padded if given.shape.rank == 3 else padded[0]
    samples = samples_of_rows(splits[0])
    steps = tf.range(tf.size(samples, tf.int64)) - tf.gather(splits[0], samples)
    return tf.gather_nd(padded, tf.stack([samples, steps], 1))


def samples_of_rows(splits: tf.Tensor) -> tf.Tensor:
    return tf.searchsorted(splits[1:], tf.range(splits[-1]), side="right", out_type=tf.int64)


def squared_distances(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Of float64 points that broadcast together. Up to three axes, it sums as the ops do."""
    axes = first.shape[-1]
    if axes is None or axes > 3:
        return tf.reduce_sum(tf.math.squared_difference(first, second), -1)
    squares = [tf.math.squared_difference(first[..., a], second[..., a]) for a in range(axes)]
    total = squares[0]
    for square in squares[1:]:
        # The maximum changes nothing, but keeps Grappler from reordering the additions.
        total = tf.maximum(total + square, 0)
    return total


def with_same_samples(tensor: tf.Tensor, count: tf.Tensor, other_count: tf.Tensor) -> tf.Tensor:
    message = "Both arguments must have the same number of samples, but they have:"
    return guarded(tensor, count == other_count, message, count, other_count)


def is_batch(points: tf.Tensor, splits: Sequence[tf.Tensor]) -> bool:
    return bool(splits) or points.shape.rank == 3
