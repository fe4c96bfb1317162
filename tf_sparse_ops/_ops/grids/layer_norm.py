"""Layer norm as one op."""

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, real_of


def layer_norm(
    features: tf.Tensor, scale: TensorLike, offset: TensorLike, epsilon: float
) -> tf.Tensor:
    """Normalises each row of `[N, C]` features. `scale` and `offset` are `[C]`."""
    real = real_of(features.dtype)
    return raw_ops.sparse_ops_layer_norm(
        features,
        as_floats(scale, "scale", real),
        as_floats(offset, "offset", real),
        host_argument(epsilon, tf.float64),
    )


@tf.RegisterGradient("SparseOps>LayerNorm")
def _layer_norm_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    features, scale, _, epsilon = op.inputs
    return [*raw_ops.sparse_ops_layer_norm_grad(features, scale, epsilon, grad), None]


@tf.RegisterGradient("SparseOps>LayerNormGrad")
def _layer_norm_grad_grad(op: tf.Operation, *upstreams: tf.Tensor) -> list[tf.Tensor | None]:
    """Second derivatives are rare, so they come from the same arithmetic in stock ops."""
    real = op.inputs[1].dtype
    epsilon = tf.cast(op.inputs[2], real)
    # One tensor may be given as two inputs. Copies let the tape tell those apart.
    sources = [tf.identity(op.inputs[index]) for index in (0, 1, 3)]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        x, scale, grad = (tf.cast(source, real) for source in sources)
        centered = x - _row_means(x)
        inverse = tf.math.rsqrt(_row_means(centered**2) + epsilon)
        normalized, scaled = centered * inverse, grad * scale
        to_x = (
            scaled - _row_means(scaled) - normalized * _row_means(scaled * normalized)
        ) * inverse
        firsts = [to_x, tf.reduce_sum(grad * normalized, 0), tf.reduce_sum(grad, 0)]
    weights = [tf.cast(tf.convert_to_tensor(upstream), real) for upstream in upstreams]
    to_features, to_scale, to_grad = tape.gradient(firsts, sources, weights)
    return [to_features, to_scale, None, to_grad]


def _row_means(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, 1, keepdims=True)
