"""The exact GELU."""

import math

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import real_of


def sparse_ops_gelu(features: tf.Tensor) -> tf.Tensor:
    x = tf.cast(features, real_of(features.dtype))
    return tf.cast(x / 2 * tf.math.erfc(x * -math.sqrt(0.5)), features.dtype)
