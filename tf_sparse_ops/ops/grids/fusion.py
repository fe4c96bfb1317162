"""A convolution and the inference batch norm after it, as one op in a graph."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops.ops.grids.sparse_conv import conv_attrs
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.tensors import TensorLike, as_floats


def can_fuse(features: Any) -> bool:
    """Half types are left alone, since they would skip a rounding that eager calls make."""
    return (
        tf.is_symbolic_tensor(features)
        and features.graph is tf.compat.v1.get_default_graph()
        and features.op.type == "SparseOps>SparseConv"
        and features.dtype in (tf.float32, tf.float64)
    )


def convolve_and_normalize(
    features: tf.Tensor, *vectors: TensorLike, epsilon: float, negative_slope: float
) -> tf.Tensor:
    """`batch_norm(features, *vectors)` at inference, computed from the convolution's inputs.

    The graph prunes the plain convolution, unless something else reads `features`.
    """
    conv = features.op
    return raw_ops.sparse_ops_sparse_conv_batch_norm(
        *conv.inputs[:4],
        *(as_floats(vector, "statistics", features.dtype) for vector in vectors),
        epsilon,
        negative_slope,
        conv.inputs[4:],
        **conv_attrs(conv),
    )


@tf.RegisterGradient("SparseOps>SparseConvBatchNorm")
def _fused_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    """Gradients at inference are rare, so this convolves again."""
    inputs = [tf.identity(x) if x.dtype.is_floating else x for x in op.inputs]  # Some may repeat.
    wanted = [x for x in inputs if x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(wanted)
        x = raw_ops.sparse_ops_sparse_conv(*inputs[:4], inputs[10:], **conv_attrs(op))
        y, _, _ = raw_ops.sparse_ops_batch_norm(x, *inputs[4:10], training=False)
    features, kernel, *rest = tape.gradient(y, wanted, tf.convert_to_tensor(grad))
    return [features, kernel, None, None, *rest]
