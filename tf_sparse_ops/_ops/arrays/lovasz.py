"""The Lovász-softmax loss as one op."""

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.library import raw_ops


def lovasz(probabilities: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Of `[points, classes]`, int64 `[points]` and `[points]`. The weights get no gradient."""
    return raw_ops.sparse_ops_lovasz(probabilities, labels, weights)[0]


@tf.RegisterGradient("SparseOps>Lovasz")
def _lovasz_grad(op: tf.Operation, grad: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
    # The loss is linear in pieces, so its slopes have no slope themselves.
    return [grad * op.outputs[1], None, None]
