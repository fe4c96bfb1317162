"""The Lovász-softmax loss. cc/core/arrays/lovasz.h defines it."""

import tensorflow as tf


def sparse_ops_lovasz(
    probabilities: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    # Everything below is [classes, points].
    values = tf.transpose(tf.where(weights[:, None] != 0, probabilities, 0))
    has_class = tf.range(tf.shape(values, tf.int64)[0])[:, None] == labels
    errors = tf.where(has_class, 1 - values, values)
    order = tf.argsort(tf.stop_gradient(errors), direction="DESCENDING", stable=True)

    sizes = tf.gather(tf.cast(tf.stop_gradient(weights), tf.float64), order)
    is_hit = tf.gather(has_class, order, batch_dims=1)
    hits, others = tf.where(is_hit, sizes, 0), tf.where(~is_hit, sizes, 0)
    total = tf.reduce_sum(hits, 1, keepdims=True)
    union_before = total + tf.cumsum(others, 1, exclusive=True)
    factors = tf.where(is_hit, union_before, total - tf.cumsum(hits, 1))
    costs = tf.math.divide_no_nan(sizes * factors, union_before * (union_before + others))

    present = tf.maximum(tf.reduce_sum(tf.cast(total != 0, tf.float64)), 1)
    costs = tf.gather(costs / present, tf.argsort(order), batch_dims=1)
    loss = tf.reduce_sum(tf.where(total != 0, costs * tf.cast(errors, tf.float64), 0))
    slopes = tf.transpose(tf.where(has_class, -costs, costs))
    return tf.cast(loss, weights.dtype), tf.cast(slopes, weights.dtype)
