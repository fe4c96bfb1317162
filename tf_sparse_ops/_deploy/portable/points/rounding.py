"""Refusing float32 points that lie too far out, by the rule in cc/core/points/rounding.cc."""

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import guarded

_COARSE_SHARE = 0.01
_MOST_SAMPLED = 2048
_ENOUGH_VALUES = 8
_EXPONENT_BITS = 0x7F800000
# It has no quotation marks, which `tf.Assert` would escape.
_MESSAGE = (
    "`points` are float32, which is too coarse so far from the origin: its step there is over 1% "
    "of the `voxel_size`, so some may be in the wrong voxel. Keep them float64 all the way: use "
    "keras.Input(..., dtype=tf.float64), give subclassed models and layers autocast=False, and "
    "give Keras layers in front dtype=tf.float64. Or subtract an origin in float64 first. If the "
    "data itself has only float32, cast it to float64. The steps along the axes are:"
)


def checked_unrounded(
    tensor: tf.Tensor, points: tf.Tensor, counts: tf.Tensor, voxel_size: tf.Tensor
) -> tf.Tensor:
    """`tensor`, behind a check of those `points`, `[P, D]`, for which `counts` is true."""
    if points.dtype != tf.float32:
        return tensor
    rows = tf.where(counts)[:, 0]
    stride = tf.maximum(tf.size(rows) - 1, 0) // _MOST_SAMPLED + 1
    values = tf.gather(points, tf.gather(rows, tf.range(0, tf.size(rows), stride)))
    bits = tf.bitcast(values, tf.int32)
    powers_of_two = tf.bitcast(tf.bitwise.bitwise_and(bits, _EXPONENT_BITS), tf.float32)
    steps = tf.cast(powers_of_two, tf.float64) * 2.0**-23
    is_distant = steps > _COARSE_SHARE * voxel_size

    distant = tf.math.count_nonzero(is_distant, 0)
    are_more_than_strays = (distant > 0) & (100 * distant >= tf.shape(values, tf.int64)[0])
    # Rounded values use the last bit half the time. If many never do, they were round before.
    fills_float32 = tf.reduce_any(is_distant & (bits % 2 == 1), 0)
    distinct = tf.stack([tf.size(tf.unique(axis).y) for axis in tf.unstack(values, axis=1)])
    is_rounded = are_more_than_strays & (fills_float32 | (distinct < _ENOUGH_VALUES))
    are_cell_indices = tf.reduce_all(
        (values == tf.floor(values)) & (steps <= 1) & (voxel_size == tf.floor(voxel_size))
    )
    valid = are_cell_indices | ~tf.reduce_any(is_rounded)
    return guarded(tensor, valid, _MESSAGE, tf.reduce_max(steps, 0))
