"""Pooling over each sample, and handing a sample's row back to its sites."""

import tensorflow as tf

from tf_sparse_ops._deploy.portable.points.features import merge
from tf_sparse_ops._ops.plumbing.tensors import guarded


def sparse_ops_global_pool(
    features: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor, *, reduce: str
) -> list[tf.Tensor]:
    """Returns only the op's first output. The others serve its native gradient."""
    return [merge(features, coords[:, 0], shape[0], reduce)]


def sparse_ops_broadcast(values: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    message = "`values` must have a row for each sample of the grid, but their counts are:"
    counts = tf.shape(values)[0], shape[0]
    return tf.gather(guarded(values, counts[0] == counts[1], message, *counts), coords[:, 0])
