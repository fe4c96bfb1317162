"""Pooling over windows."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.table import pairs_of
from tf_sparse_ops._deploy.portable.points.features import merge
from tf_sparse_ops._ops.plumbing.tensors import real_of


def sparse_ops_pool(
    features: tf.Tensor, table: tf.Tensor, ranked_by: Sequence[tf.Tensor], *, pooling: str
) -> tf.Tensor:
    pairs = pairs_of(table)
    rows = tf.gather(tf.cast(features, real_of(features.dtype)), pairs.inputs)
    reduce = {"active_mean": "mean", "window_mean": "sum"}.get(pooling, pooling)
    merged = merge(rows, pairs.outputs, tf.shape(table)[1], reduce)
    return tf.cast(merged / table.shape[0] if pooling == "window_mean" else merged, features.dtype)
