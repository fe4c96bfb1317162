"""The exact GELU as one op."""

import math

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import real_of


def gelu(features: tf.Tensor) -> tf.Tensor:
    """What `keras.activations.gelu` computes, in one pass over memory."""
    return raw_ops.sparse_ops_gelu(features)


@tf.RegisterGradient("SparseOps>Gelu")
def _gelu_grad(op: tf.Operation, grad: tf.Tensor) -> tf.Tensor:
    return raw_ops.sparse_ops_gelu_grad(op.inputs[0], grad)


@tf.RegisterGradient("SparseOps>GeluGrad")
def _gelu_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor]:
    features = op.inputs[0]
    x, grad, weight = (tf.cast(v, real_of(features.dtype)) for v in (*op.inputs, upstream))
    curvature = (2 - x * x) * tf.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return [
        tf.cast(weight * grad * curvature, features.dtype),
        raw_ops.sparse_ops_gelu_grad(features, upstream),
    ]
