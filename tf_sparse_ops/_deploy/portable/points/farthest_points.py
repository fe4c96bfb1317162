"""Farthest-point sampling. Unlike the op, it looks at every point in each step."""

import math
from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.points.batches import as_padded, is_batch, squared_distances
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, guarded


def sparse_ops_farthest_points(
    points: tf.Tensor, count: TensorLike, splits: Sequence[tf.Tensor]
) -> tf.Tensor:
    known_count = tf.get_static_value(count)
    steps = tf.cast(count, tf.int32)
    steps = guarded(steps, steps >= 0, "`count` must be at least 0.")
    padded = tf.stop_gradient(tf.cast(as_padded(points, splits), tf.float64))
    # A first row of padding is what a sample with no more points takes, and has the index -1.
    padded = tf.pad(padded, [[0, 0], [1, 0], [0, 0]], constant_values=math.nan)
    places, gone = tf.range(tf.shape(padded, tf.int64)[1]), tf.constant(-1, tf.float64)

    def take(
        step: tf.Tensor, distances: tf.Tensor, taken: tf.TensorArray
    ) -> tuple[tf.Tensor, tf.Tensor, tf.TensorArray]:
        farthest = tf.argmax(distances, 1)  # The first of equals.
        squares = squared_distances(padded, tf.gather(padded, farthest[:, None], batch_dims=1))
        lowered = tf.where(squares < distances, squares, distances)
        lowered = tf.ensure_shape(
            tf.where(places == farthest[:, None], gone, lowered), distances.shape
        )
        return step + 1, lowered, taken.write(step, farthest - 1)

    start = tf.where(
        tf.reduce_all(tf.math.is_finite(padded), -1), tf.constant(math.inf, tf.float64), gone
    )
    # It takes one point too many, so that there is a result to stack even for none.
    _, _, taken = tf.while_loop(
        lambda step, *_: step <= steps, take, (0, start, tf.TensorArray(tf.int64, steps + 1))
    )
    indices = tf.ensure_shape(tf.transpose(taken.stack()[:-1]), [None, known_count])
    return indices if is_batch(points, splits) else indices[0]
