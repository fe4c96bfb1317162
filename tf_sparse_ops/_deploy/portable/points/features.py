"""Moving rows between points and sites."""

import math

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.grid import are_equal
from tf_sparse_ops._deploy.portable.grids.keys import ranks
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.plumbing.tensors import guarded, real_of


def rows_or_zeros(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Gathers rows, with zeros for row -1."""
    return tf.gather(tf.pad(values, [[1, 0], [0, 0]]), rows + 1)


def merge(values: tf.Tensor, group: tf.Tensor, count: tf.Tensor, reduce: str) -> tf.Tensor:
    """Merges the rows of each of `count` groups. Group -1 is left out, and an empty one is 0."""
    # Group -1 is merged like any other, into an extra first row that is then cut off. The stock
    # ops could skip it themselves, but their gradients then fail when there is no other group.
    return _merge_all(values, group + 1, count + 1, reduce)[1:]


def _merge_all(values: tf.Tensor, group: tf.Tensor, count: tf.Tensor, reduce: str) -> tf.Tensor:
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(group), group, count)
    if reduce in ("first", "last"):
        pick = tf.math.unsorted_segment_min if reduce == "first" else tf.math.unsorted_segment_max
        rows = pick(tf.range(tf.size(group)), group, count)
        return rows_or_zeros(values, tf.where(sizes > 0, rows, -1))
    if reduce == "mode":
        return _modes(values, group, count)
    if reduce == "max":
        maxima = _maxima(tf.cast(values, real_of(values.dtype)), group, count)
        return tf.cast(tf.where(sizes[:, None] > 0, maxima, 0), values.dtype)
    checked_choice(reduce, "reduce", ("sum", "mean"))
    # The stock op adds row after row, and float32 would drift over a long group.
    merged = tf.math.unsorted_segment_sum(tf.cast(values, tf.float64), group, count)
    if reduce == "mean":
        merged /= tf.cast(tf.maximum(sizes[:, None], 1), tf.float64)
    return tf.cast(merged, values.dtype)


def _maxima(values: tf.Tensor, group: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """The stock op may pass over NaN, and turns -inf into the lowest finite number."""

    def in_any_row(flags: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_max(tf.cast(flags, tf.int8), group, count) > 0

    is_nan, is_above_lowest = tf.math.is_nan(values), values >= values.dtype.min
    # A NaN or -inf would equal no maximum, and the stock gradient would then divide by zero.
    largest = tf.math.unsorted_segment_max(
        tf.where(is_above_lowest, values, values.dtype.min), group, count
    )
    largest = tf.where(in_any_row(is_above_lowest), largest, tf.constant(-math.inf, values.dtype))
    return tf.where(in_any_row(is_nan), tf.constant(math.nan, values.dtype), largest)


def _modes(values: tf.Tensor, group: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    channels, flat = tf.shape(values, tf.int64)[1], tf.reshape(values, [-1])
    cells = count * channels  # A cell is one channel of one group.
    cell = tf.reshape(group[:, None] * channels + tf.range(channels), [-1])
    is_nan = tf.math.is_nan(flat)
    # `tf.unique` may tell the two zeros apart.
    distinct, rank = ranks(tf.where(is_nan | (flat == 0), tf.zeros_like(flat), flat))
    rank = tf.cast(tf.where(is_nan, tf.size(distinct), rank), tf.int64)
    key = cell * (tf.size(distinct, tf.int64) + 1) + rank
    _, index, counts = tf.unique_with_counts(key, tf.int64)

    def least_in_cell(among: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_min(tf.where(among, scores, tf.int64.max), cell, cells)

    # Each step narrows the candidates: to the most frequent values, and to the smallest of those.
    candidates = tf.ones_like(is_nan)
    for scores in (-tf.gather(counts, index), rank):
        candidates &= scores == tf.gather(least_in_cell(candidates, scores), cell)
    first = least_in_cell(candidates, tf.range(tf.size(flat, tf.int64)))
    modes = rows_or_zeros(flat[:, None], tf.where(first < tf.int64.max, first, -1))
    return tf.ensure_shape(tf.reshape(modes, [count, channels]), [None, values.shape[1]])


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


def sparse_ops_first_points(site: tf.Tensor, num_sites: tf.Tensor, *, max_points: int) -> tf.Tensor:
    del num_sites
    flat = tf.reshape(site, [-1])
    order = tf.argsort(flat, stable=True)
    in_order = tf.gather(flat, order)
    # A site's points start where those of the sites below it end.
    start = tf.searchsorted(in_order, in_order - 1, side="right", out_type=tf.int64)
    is_early = tf.range(tf.size(flat, tf.int64)) - start < max_points
    first = tf.gather(tf.where(is_early, in_order, -1), tf.math.invert_permutation(order))
    return tf.ensure_shape(tf.reshape(first, tf.shape(site)), site.shape)
