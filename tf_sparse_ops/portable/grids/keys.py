"""Sites as int64 keys within each sample's bounding box, as in cc/core/grids/keys.h."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops.ops.grids.grid import ndim_of
from tf_sparse_ops.ops.plumbing.tensors import guarded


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
    """Numbers the cells in the bounding box of each sample of `coords`, one box after another."""

    def __init__(self, coords: tf.Tensor) -> None:
        sample, *positions = tf.unstack(coords, 1 + ndim_of(coords), axis=1)
        self._samples, slot = ranks(sample)
        count = tf.size(self._samples)
        # A last, empty box serves the samples that have no site.
        lows = [tf.math.unsorted_segment_min(axis, slot, count) for axis in positions]
        highs = [tf.math.unsorted_segment_max(axis, slot, count) for axis in positions]
        self._lows = tf.pad(tf.stack(lows), [[0, 0], [0, 1]])
        lengths = tf.pad(tf.stack(highs) - tf.stack(lows) + 1, [[0, 0], [0, 1]])
        cells = tf.reduce_sum(tf.reduce_prod(tf.cast(lengths, tf.float64), 0))
        message = "The samples' bounding boxes must together hold fewer than 2^62 cells, not:"
        self._lengths = guarded(lengths, cells < 2.0**62, message, cells)
        self._first_keys = tf.cumsum(tf.reduce_prod(self._lengths, 0), exclusive=True)
        self.keys, _ = self._keys_in(slot, positions)

    def _keys_in(self, slot: tf.Tensor, positions: Sequence[tf.Tensor]) -> tuple[tf.Tensor, ...]:
        """Each position's key in the box `slot`, and whether that box holds it."""
        key, inside = tf.constant(0, tf.int64), tf.constant(True)
        for axis, position in enumerate(positions):
            length = tf.gather(self._lengths[axis], slot)
            offset = position - tf.gather(self._lows[axis], slot)
            holds = (offset >= 0) & (offset < length)
            key = key * length + offset * tf.cast(holds, tf.int64)
            inside &= holds
        return key + tf.gather(self._first_keys, slot), inside

    def rows(self, sample: tf.Tensor, positions: Sequence[tf.Tensor]) -> tf.Tensor:
        """If the sites are sorted, the row of each wanted one, or -1. The arguments broadcast."""
        slot = find(self._samples, sample)
        slot = tf.where(slot < 0, tf.size(self._samples), slot)  # The last, empty box.
        key, inside = self._keys_in(slot, positions)
        return tf.where(inside, find(self.keys, key), -1)


def distinct_sites(coords: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The sorted distinct rows, and each row's index among them."""
    keys, index = ranks(KeySpace(coords).keys)
    first = tf.math.unsorted_segment_min(tf.range(tf.size(index)), index, tf.size(keys))
    return tf.gather(coords, first), index
