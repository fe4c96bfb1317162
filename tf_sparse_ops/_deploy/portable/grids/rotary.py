"""The rotary encoding."""

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import real_of


def sparse_ops_rotary(qkv: tf.Tensor, positions: tf.Tensor, frequencies: np.ndarray) -> tf.Tensor:
    real, channels = real_of(qkv.dtype), qkv.shape[1] // 3
    axes, count = positions.shape[1], len(frequencies)
    angles = tf.cast(positions, tf.float64)[:, None, :, None] * frequencies
    cosines, sines = tf.cast(tf.cos(angles), real), tf.cast(tf.sin(angles), real)
    # The heads of the queries, and then those of the keys.
    heads = tf.reshape(qkv[:, : 2 * channels], [-1, channels // (axes * count), axes, 2, count])
    first, second = tf.unstack(tf.cast(heads, real), axis=3)
    turned = tf.concat([first * cosines - second * sines, second * cosines + first * sines], 3)
    turned = tf.cast(tf.reshape(turned, [-1, 2 * channels]), qkv.dtype)
    return tf.ensure_shape(tf.concat([turned, qkv[:, 2 * channels :]], 1), qkv.shape)
