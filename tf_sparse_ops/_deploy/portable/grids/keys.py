"""Sites as int64 keys that sort as their rows do.

A key is built up a column at a time, as `key * length + offset` within the sites' bounding box.
Where that would overflow, as with a stray point far from a cloud, the keys so far are first
replaced by their ranks. There are fewer than 2^31 of those, so any column then fits.
"""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import ndim_of


def find(sorted_values: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """Each wanted value's index as int32, or -1. None may be negative."""
    # A last value above all others keeps every index that the search returns in range.
    ended = tf.pad(sorted_values, [[0, 1]], constant_values=tf.int64.max)
    flat = tf.reshape(wanted, [-1])
    index = tf.searchsorted(ended, flat)
    return tf.reshape(tf.where(tf.gather(ended, index) == flat, index, -1), tf.shape(wanted))


def ranks(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct values in order, and each value's index among them."""
    distinct, index = tf.unique(values)
    order = tf.argsort(distinct)
    return tf.gather(distinct, order), tf.gather(tf.math.invert_permutation(order), index)


class KeySpace:
    """Numbers the cells around `coords`, whose values must be within int32."""

    def __init__(self, coords: tf.Tensor) -> None:
        columns = tf.unstack(coords, 1 + ndim_of(coords), axis=1)
        # The limits give a box with no cells if there are no sites.
        self._lows = [tf.minimum(tf.reduce_min(column), 2**31) for column in columns]
        self._lengths = [
            tf.maximum(tf.reduce_max(column), low - 1) - low + 1
            for column, low in zip(columns, self._lows, strict=True)
        ]
        # For a column, the distinct keys before it. It is empty if they did not need ranks.
        self._ranked: dict[int, tf.Tensor] = {}

        keys, end = columns[0] - self._lows[0], self._lengths[0]  # `end` is above every key.
        for c in range(1, len(columns)):
            if c > 1:  # A sample index and one position always fit.
                overflows = end > tf.int64.max // tf.maximum(self._lengths[c], 1)
                # Ranking no keys costs next to nothing, and keeps `tf.cond` out of the graph.
                self._ranked[c], _ = ranks(keys[: tf.where(overflows, tf.size(keys), 0)])
                keys = self._ranked_before(c, keys)
                end = tf.where(overflows, tf.size(self._ranked[c], tf.int64) + 1, end)
            keys = keys * self._lengths[c] + (columns[c] - self._lows[c])
            end *= self._lengths[c]
        self.keys = keys

    def _ranked_before(self, column: int, keys: tf.Tensor) -> tf.Tensor:
        """The keys as that column takes them. One that no site starts with ranks after all."""
        ranked, flat = self._ranked[column], tf.reshape(keys, [-1])
        count = tf.size(flat) * tf.sign(tf.size(ranked))  # All of them, or none.
        found = tf.cast(find(ranked, flat[:count]) % (tf.size(ranked) + 1), tf.int64)
        return tf.reshape(tf.concat([found, flat[count:]], 0), tf.shape(keys))

    def rows(self, sample: tf.Tensor, positions: Sequence[tf.Tensor]) -> tf.Tensor:
        """If the sites are sorted, the row of each wanted one, or -1. The arguments broadcast."""
        keys, inside = tf.constant(0, tf.int64), tf.constant(True)
        for c, column in enumerate([sample, *positions]):
            if c in self._ranked:
                keys = self._ranked_before(c, keys)
            offset = column - self._lows[c]
            holds = (offset >= 0) & (offset < self._lengths[c])
            keys = keys * self._lengths[c] + offset * tf.cast(holds, tf.int64)
            inside &= holds
        return tf.where(inside, find(self.keys, keys), -1)


def distinct_sites(coords: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The sorted distinct rows, and each row's index among them."""
    keys, index = ranks(KeySpace(coords).keys)
    first = tf.math.unsorted_segment_min(tf.range(tf.size(index)), index, tf.size(keys))
    return tf.gather(coords, first), index
