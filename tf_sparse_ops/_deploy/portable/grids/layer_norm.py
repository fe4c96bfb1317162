"""Layer norm."""

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import TensorLike


def sparse_ops_layer_norm(
    features: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor, epsilon: TensorLike
) -> tf.Tensor:
    x = tf.cast(features, scale.dtype)
    x -= tf.stop_gradient(x[:, :1])  # As in the op, a large common part then costs no digits.
    centered = x - tf.reduce_mean(x, 1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centered), 1, keepdims=True)
    # `epsilon` is a constant. As a Python number it takes on the dtype of the features.
    normalized = centered / tf.sqrt(variance + float(tf.get_static_value(epsilon)))
    return tf.cast(tf.nn.bias_add(normalized * scale, offset), features.dtype)
