"""Reading the rows of points by their indices."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.points.batches import (
    is_batch,
    samples_of_rows,
    with_same_samples,
)
from tf_sparse_ops._deploy.portable.points.features import rows_or_zeros
from tf_sparse_ops._ops.plumbing.tensors import guarded


def sparse_ops_gather_points(
    features: tf.Tensor,
    indices: tf.Tensor,
    feature_splits: Sequence[tf.Tensor],
    index_splits: Sequence[tf.Tensor],
) -> tf.Tensor:
    sizes = tf.shape(features, tf.int64)
    starts, lengths = tf.constant(0, tf.int64), sizes[0]
    if is_batch(features, feature_splits):
        splits = feature_splits[0] if feature_splits else tf.range(sizes[0] + 1) * sizes[1]
        count = tf.size(index_splits[0]) - 1 if index_splits else tf.shape(indices)[0]
        splits = with_same_samples(splits, tf.size(splits) - 1, count)
        starts, lengths = splits[:-1], splits[1:] - splits[:-1]
        if index_splits:
            samples = samples_of_rows(index_splits[0])
            starts, lengths = tf.gather(starts, samples), tf.gather(lengths, samples)
        along_first_axis = (..., *[None] * (indices.shape.rank - 1))
        starts, lengths = starts[along_first_axis], lengths[along_first_axis]
    elif index_splits:
        raise ValueError("`features` and `indices` must both be batches, or both be single clouds.")
    message = "`indices` must hold -1 or the index of a point in their own sample."
    indices = guarded(indices, tf.reduce_all((indices >= -1) & (indices < lengths)), message)
    rows = tf.reshape(features, [tf.reduce_prod(sizes[:-1]), sizes[-1]])
    output = rows_or_zeros(rows, tf.where(indices < 0, indices, starts + indices))
    return tf.ensure_shape(output, [*indices.shape, features.shape[-1]])
