"""Batch norm fused with a leaky ReLU."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, real_of, row_count


class NormSettings(NamedTuple):
    """The inputs of a batch norm besides its features. The first four are vectors `[C]`."""

    scale: TensorLike
    offset: TensorLike
    mean: TensorLike
    variance: TensorLike
    epsilon: float
    negative_slope: float

    def op_inputs(self, features_dtype: tf.DType) -> dict[str, Any]:
        """By their names in the ops, with the vectors in the type that features are summed in."""
        inputs = self._asdict()
        for name in ("scale", "offset", "mean", "variance"):
            inputs[name] = as_floats(inputs[name], name, real_of(features_dtype))
        for name in ("epsilon", "negative_slope"):
            inputs[name] = host_argument(inputs[name], tf.float64)
        return inputs


def batch_norm(
    features: tf.Tensor,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    *,
    epsilon: float,
    negative_slope: float,
    training: bool,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Normalises `[N, C]` features. A `negative_slope` of 0 is ReLU, and 1 is no activation.

    Returns:
        The output, and the mean and variance that were used: the batch's own when training on at
        least one row, and otherwise the given ones. No gradient flows back through those two.
    """
    norm = NormSettings(scale, offset, mean, variance, epsilon, negative_slope)
    return raw_ops.sparse_ops_batch_norm(
        features, **norm.op_inputs(features.dtype), training=training
    )


def moments_across_replicas(
    features: tf.Tensor, mean: TensorLike, variance: TensorLike
) -> tuple[tf.Tensor, tf.Tensor]:
    """The mean and variance of all replicas' rows together, or the given ones if there are none.

    Every replica must call this, even with no rows. Gradients flow through both results.
    """
    x = tf.cast(features, real_of(features.dtype))

    def total(values: tf.Tensor) -> tf.Tensor:
        return tf.distribute.get_replica_context().all_reduce("SUM", tf.cast(values, tf.float64))

    own_rows = tf.cast(row_count(x), tf.float64)[None]
    sums = total(tf.concat([own_rows, tf.cast(raw_ops.sparse_ops_sum_rows(x), tf.float64)], 0))
    rows = tf.stop_gradient(sums[0])
    pooled_mean = tf.cast(tf.math.divide_no_nan(sums[1:], rows), x.dtype)
    # Summing raw squares with the first exchange would lose a variance that is small beside the
    # mean, so the squares are of deviations, and take a second exchange.
    squares = total(raw_ops.sparse_ops_sum_rows(tf.square(x - pooled_mean)))
    pooled_variance = tf.cast(tf.math.divide_no_nan(squares, rows), x.dtype)
    return (
        tf.where(rows > 0, pooled_mean, as_floats(mean, "mean", x.dtype)),
        tf.where(rows > 0, pooled_variance, as_floats(variance, "variance", x.dtype)),
    )


@tf.RegisterGradient("SparseOps>BatchNorm")
def _batch_norm_grad(op: tf.Operation, grad: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    features, scale, offset, _, _, epsilon, slope = op.inputs
    training = op.get_attr("training")
    mean, variance = op.outputs[1:] if training else op.inputs[3:5]
    to_features, to_scale, to_offset = raw_ops.sparse_ops_batch_norm_grad(
        features, scale, offset, mean, variance, epsilon, slope, grad, training=training
    )
    to_mean = to_variance = None
    if not training:
        inverse = tf.math.rsqrt(variance + tf.cast(epsilon, variance.dtype))
        to_mean = -to_offset * scale * inverse
        to_variance = -0.5 * to_scale * scale * inverse**2
    return [to_features, to_scale, to_offset, to_mean, to_variance, None, None]


@tf.RegisterGradient("SparseOps>BatchNormGrad")
def _batch_norm_grad_grad(op: tf.Operation, *upstreams: tf.Tensor) -> list[tf.Tensor | None]:
    """Second derivatives are rare, so they come from the same arithmetic in stock ops."""
    real, inputs = op.inputs[1].dtype, list(op.inputs)
    with tf.GradientTape() as outer:
        outer.watch(inputs)
        with tf.GradientTape() as inner:
            inner.watch(inputs[:3])
            x, scale, offset, mean, variance, epsilon, slope, grad = (
                tf.cast(v, real) for v in inputs
            )
            if op.get_attr("training"):
                rows = tf.cast(tf.maximum(tf.shape(x)[0], 1), real)
                mean = tf.reduce_sum(x, 0) / rows
                variance = tf.reduce_sum((x - mean) ** 2, 0) / rows
            y = (x - mean) * tf.math.rsqrt(variance + epsilon) * scale + offset
            y = tf.where(y > 0, y, y * slope)
        firsts = inner.gradient(y, inputs[:3], grad)
    return outer.gradient(firsts, inputs, [tf.convert_to_tensor(v) for v in upstreams])
