"""Rounds the inputs to their levels as the op does, and convolves those in float32."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.batch_norm import sparse_ops_batch_norm
from tf_sparse_ops._deploy.portable.grids.sparse_conv import sparse_ops_sparse_conv
from tf_sparse_ops._ops.grids.batch_norm import NormSettings
from tf_sparse_ops._ops.grids.int8_conv import TOP_LEVEL


def sparse_ops_quantized_sparse_conv(
    *,
    features: tf.Tensor,
    kernel: tf.Tensor,
    table: tf.Tensor,
    order: tf.Tensor,
    input_scale: tf.Tensor,
    zero_point: tf.Tensor,
    output_scale: tf.Tensor,
    norm: Sequence[tf.Tensor],
    epsilon: tf.Tensor,
    negative_slope: tf.Tensor,
    bias: Sequence[tf.Tensor],
    residual: Sequence[tf.Tensor],
) -> tf.Tensor:
    zero = tf.cast(zero_point, tf.float32)
    scaled = features * input_scale
    levels = tf.round(tf.clip_by_value(scaled + zero, 0, TOP_LEVEL)) - zero
    levels = tf.where(tf.math.is_finite(features), levels, scaled)  # Infinity has no level.
    taps, _, outputs, _ = kernel.shape
    matrices = tf.reshape(
        tf.transpose(tf.cast(kernel, tf.float32), [0, 1, 3, 2]), [taps, -1, outputs]
    )
    matrices = matrices[:, : input_scale.shape[0]]
    # Sums of whole numbers are exact up to 2^24, so the scale comes last.
    output = sparse_ops_sparse_conv(levels, matrices, table, order, [], transposed=False)
    output *= output_scale
    for vector in bias:
        output += vector
    if norm:
        settings = NormSettings._make([*norm, epsilon, negative_slope])._asdict()
        output, _, _ = sparse_ops_batch_norm(output, **settings, training=False, residual=residual)
    return tf.stop_gradient(output)
