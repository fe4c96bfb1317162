"""Tables, as int32 `[taps, outputs]` with -1 for an absent input. They have no order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.grid import checked_sites
from tf_sparse_ops._deploy.portable.grids.keys import KeySpace, distinct_sites
from tf_sparse_ops._ops.grids.grid import ndim_of
from tf_sparse_ops._ops.plumbing.cache import Cache
from tf_sparse_ops._ops.plumbing.geometry import Window, require_within_limits
from tf_sparse_ops._ops.plumbing.tensors import guarded


class Pairs(NamedTuple):
    """A table's entries that are present, by tap and then by output."""

    taps: tf.Tensor
    inputs: tf.Tensor
    outputs: tf.Tensor


_PAIRS: Cache[None, Pairs] = Cache()
_KEY_SPACES: Cache[None, KeySpace] = Cache()


def pairs_of(table: tf.Tensor) -> Pairs:
    def find() -> Pairs:
        flat, outputs = tf.reshape(table, [-1]), tf.shape(table, tf.int64)[1]
        places = tf.where(flat >= 0)[:, 0]
        return Pairs(places // outputs, tf.gather(flat, places), places % outputs)

    return _PAIRS.get_or_make(table, None, find)


def sparse_ops_reverse_rulebook(table: tf.Tensor, num_inputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
    pairs, taps = pairs_of(table), table.shape[0]
    places = pairs.taps * num_inputs + tf.cast(pairs.inputs, tf.int64)
    # A place that no pair fills sums to 0, so rows are stored plus one, and absent ones end as -1.
    rows = tf.cast(pairs.outputs, tf.int32) + 1
    flat = tf.math.unsorted_segment_sum(rows, places, taps * num_inputs) - 1
    return tf.reshape(flat, [taps, num_inputs]), tf.zeros([0], tf.int32)


def sparse_ops_rulebook(
    coords: tf.Tensor,
    shape: tf.Tensor,
    target_coords: Sequence[tf.Tensor],
    target_shape: Sequence[tf.Tensor],
    sites_are_checked: bool = False,
    **attrs: Any,
) -> tuple[tf.Tensor, ...]:
    window = Window(**attrs)
    require_within_limits(window)
    is_own_target = bool(target_coords) and target_coords[0] is coords
    coords = checked_sites(coords, shape)
    if not target_coords:
        output_shape = _output_shape(window, shape)
    else:
        message = "`target` must have the grid's batch size, but they are:"
        batches = target_shape[0][0], shape[0]
        output_shape = guarded(target_shape[0], batches[0] == batches[1], message, *batches)
    fine_shape = output_shape if window.transposed else shape
    before, _ = window.fitted(tf.cast(fine_shape[1:], tf.int64), tf)
    if not target_coords:
        output = _reached_sites(coords, window, before, output_shape)
    else:
        output = coords if is_own_target else checked_sites(target_coords[0], target_shape[0])

    with tf.control_dependencies([output_shape]):
        if window.transposed:
            rows = tf.shape(output, tf.int64)[0]
            table, _ = sparse_ops_reverse_rulebook(_table(output, coords, window, before), rows)
        else:
            table = _table(coords, output, window, before)
    return table, tf.zeros([0], tf.int32), output, output_shape


def _offsets(window: Window, axis: int, before: Any) -> tf.Tensor:
    return tf.range(window.size[axis], dtype=tf.int64) * window.dilations[axis] - before[axis]


def _table(fine: tf.Tensor, coarse: tf.Tensor, window: Window, before: Any) -> tf.Tensor:
    ndim = ndim_of(coarse)
    sample, *positions = tf.unstack(coarse, axis=1)
    wanted = [
        position * window.strides[axis] + _offsets(window, axis, before)[:, None]
        for axis, position in enumerate(positions)
    ]
    if window.taps or ndim > 3:  # Stock ops broadcast over at most five axes.
        taps = np.unravel_index(window.taps or range(np.prod(window.size)), window.size)
        wanted = list(map(tf.gather, wanted, taps))
    else:
        # In 3-D these become [size, 1, 1, M], [size, 1, M] and [size, M], which broadcast to
        # every tap of every output.
        for axis in range(ndim):
            for _ in range(ndim - 1 - axis):
                wanted[axis] = wanted[axis][:, None]
    rows = _KEY_SPACES.get_or_make(fine, None, lambda: KeySpace(fine)).rows(sample, wanted)
    return tf.reshape(rows, [len(window.taps) or np.prod(window.size), tf.size(sample)])


def _output_shape(window: Window, shape: tf.Tensor) -> tf.Tensor:
    given = tf.cast(shape[1:], tf.int64)
    if window.transposed:
        extents = tf.where(given <= 0, given, (given - 1) * window.strides + _last_span(window))
    else:
        _, extents = window.fitted(given, tf)
    may_be_empty = window.transposed or window.padding == "same"
    is_exempt = given <= 0 if may_be_empty else given < 0  # A negative extent is unbounded.
    valid = ((extents > 0) & (extents < 2**31)) | is_exempt
    message = "The output would be empty, or past int32, along an axis. Its extents would be:"
    extents = guarded(extents, tf.reduce_all(valid), message, extents)
    return tf.ensure_shape(
        tf.concat([shape[:1], tf.cast(extents, tf.int32)], 0), [1 + len(window.size)]
    )


def _last_span(window: Window) -> np.ndarray:
    """The fine extent that one coarse cell gives, as in cc/core/grids/geometry.cc."""
    strides, extra = np.array(window.strides), np.array(window.output_padding or 0)
    if window.padding == "same":
        return window.spans() % 2 + extra if window.output_padding else strides
    if window.padding == "valid" and not window.output_padding:
        return np.maximum(window.spans(), strides)
    return window.spans() - window.pads().sum(1) + extra


def _reached_sites(coords: tf.Tensor, window: Window, before: Any, shape: tf.Tensor) -> tf.Tensor:
    """The output's sites. One axis after another is moved from the input's side to the output's."""
    columns = tf.unstack(coords, axis=1)
    for axis, stride in enumerate(window.strides):
        position, offsets = columns[1 + axis][:, None], _offsets(window, axis, before)
        extent = tf.cast(shape[1 + axis], tf.int64)
        if window.transposed:
            reached, lands_on_a_cell = position * stride + offsets, True
        else:
            reached = (position - offsets) // stride
            lands_on_a_cell = reached * stride + offsets == position
        is_inside = (extent < 0) | ((reached >= 0) & (reached < extent))
        hits = tf.where(is_inside & lands_on_a_cell)
        columns = [tf.gather(column, hits[:, 0]) for column in columns]
        columns[1 + axis] = tf.gather_nd(reached, hits)
    rows = tf.stack(columns, 1)
    fits = (tf.reduce_min(rows) >= -(2**31)) & (tf.reduce_max(rows) < 2**31)
    return distinct_sites(guarded(rows, fits, "Positions must be within int32."))[0]
