"""Pooling over windows and over samples."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.table import pairs_of
from tf_sparse_ops._deploy.portable.points.features import merge
from tf_sparse_ops._ops.plumbing.tensors import guarded, real_of


def sparse_ops_pool(
    features: tf.Tensor, table: tf.Tensor, ranked_by: Sequence[tf.Tensor], *, pooling: str
) -> tf.Tensor:
    pairs = pairs_of(table)
    rows = tf.gather(tf.cast(features, real_of(features.dtype)), pairs.inputs)
    reduce = {"active_mean": "mean", "window_mean": "sum"}.get(pooling, pooling)
    merged = merge(rows, pairs.outputs, tf.shape(table)[1], reduce)
    return tf.cast(merged / table.shape[0] if pooling == "window_mean" else merged, features.dtype)


def sparse_ops_global_pool(
    features: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor, *, reduce: str
) -> list[tf.Tensor]:
    """Returns only the op's first output. The others serve its native gradient."""
    return [merge(features, coords[:, 0], shape[0], reduce)]


def sparse_ops_broadcast(values: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    message = "`values` must have a row for each sample of the grid, but their counts are:"
    counts = tf.shape(values)[0], shape[0]
    return tf.gather(guarded(values, counts[0] == counts[1], message, *counts), coords[:, 0])
