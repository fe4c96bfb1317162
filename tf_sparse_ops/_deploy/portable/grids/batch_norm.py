"""Batch norm."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import TensorLike


def sparse_ops_batch_norm(
    features: tf.Tensor,
    *,
    scale: tf.Tensor,
    offset: tf.Tensor,
    mean: tf.Tensor,
    variance: tf.Tensor,
    epsilon: TensorLike,
    negative_slope: TensorLike,
    training: bool,
    residual: Sequence[tf.Tensor] = (),
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """`residual` is not the op's. It is for the form of the fused convolution."""
    # Both are constants. As Python numbers they take on the dtype of the features.
    epsilon = float(tf.get_static_value(epsilon))
    negative_slope = float(tf.get_static_value(negative_slope))
    x = tf.cast(features, scale.dtype)
    if training:
        moments = tf.cast(tf.nn.moments(tf.cast(x, tf.float64), [0]), x.dtype)
        mean, variance = tf.unstack(tf.where(tf.shape(x)[0] > 0, moments, [mean, variance]))
    y = tf.nn.bias_add(tf.nn.bias_add(x, -mean) * (scale / tf.sqrt(variance + epsilon)), offset)
    for added in residual:
        y += tf.cast(added, y.dtype)
    if negative_slope != 1:
        y = tf.nn.leaky_relu(y, negative_slope) if negative_slope else tf.nn.relu(y)
    return tf.cast(y, features.dtype), mean, variance
