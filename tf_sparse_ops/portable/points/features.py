"""Moving rows between points and sites."""

import tensorflow as tf

from tf_sparse_ops.ops.plumbing.tensors import guarded, real_of
from tf_sparse_ops.portable.grids.grid import are_equal


def rows_or_zeros(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Row -1 is zeros."""
    return tf.gather(tf.pad(values, [[1, 0], [0, 0]]), rows + 1)


def merge(values: tf.Tensor, group: tf.Tensor, count: tf.Tensor, reduce: str) -> tf.Tensor:
    """Merges the rows of each group. Group -1 is left out, and an empty group gives zeros."""
    if reduce in ("first", "last"):
        pick = tf.math.unsorted_segment_min if reduce == "first" else tf.math.unsorted_segment_max
        rows = pick(tf.range(tf.size(group)), group, count)
        return rows_or_zeros(values, tf.where((rows >= 0) & (rows < tf.size(group)), rows, -1))
    reals = tf.cast(values, real_of(values.dtype))
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(group), group, count)[:, None]
    if reduce == "max":
        merged = tf.where(sizes > 0, _maxima(reals, group, count), 0)
    else:
        merged = tf.math.unsorted_segment_sum(reals, group, count)
    if reduce == "mean":
        merged /= tf.cast(tf.maximum(sizes, 1), merged.dtype)
    return tf.cast(merged, values.dtype)


def _maxima(values: tf.Tensor, group: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """The stock op may pass over NaN, and returns the lowest finite number for -inf."""
    kinds = tf.cast(values >= values.dtype.min, tf.int8) + 2 * tf.cast(values != values, tf.int8)
    kind, largest = (tf.math.unsorted_segment_max(x, group, count) for x in (kinds, values))
    nan, lowest = (tf.constant(float(name), values.dtype) for name in ("nan", "-inf"))
    return tf.where(kind == 2, nan, tf.where(kind == 0, lowest, largest))


def sparse_ops_to_points(features: tf.Tensor, site: tf.Tensor) -> tf.Tensor:
    valid = tf.reduce_all((site >= -1) & (site < tf.shape(features, tf.int64)[0]))
    return rows_or_zeros(
        features, guarded(site, valid, "`site` must hold -1 or a row of the grid.")
    )


def sparse_ops_reduce_points(
    values: tf.Tensor, site: tf.Tensor, num_sites: tf.Tensor, *, reduce: str
) -> tf.Tensor:
    message = "`features` must have a row of channels for each point, but has shape:"
    shape = tf.shape(values)
    rows = guarded(values, are_equal(shape[:-1], tf.shape(site)), message, shape)
    rows = tf.ensure_shape(tf.reshape(rows, [tf.size(site), shape[-1]]), [None, values.shape[-1]])
    return merge(rows, tf.reshape(site, [-1]), num_sites, reduce)
