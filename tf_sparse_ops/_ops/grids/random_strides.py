"""Windows that are unevenly spaced, as in fractional max pooling.

Along an axis with n `starts`, window o begins at `starts[o]` in place of `stride * o`. The pattern
repeats a stride after its last entry, so `[0]` is the regular spacing, and any pattern can cover an
unbounded axis.
"""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, as_sites, ndim_of
from tf_sparse_ops._ops.grids.site_rules import SiteSet
from tf_sparse_ops._ops.grids.table import Table, build_table
from tf_sparse_ops._ops.plumbing.checks import Padding, Sizes
from tf_sparse_ops._ops.plumbing.geometry import Window, pooling_window
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_integers, guarded, require_rank

Starts = Sequence[TensorLike]

# Far wider than a receptive field, yet windows stray only a few cells from their regular places.
_UNBOUNDED_PERIOD = 96


def random_starts(
    grid: GridLike,
    size: Sizes,
    *,
    strides: Sizes | None = None,
    padding: Padding = "valid",
    dilation_rate: Sizes = 1,
    seed: Any = None,
) -> list[tf.Tensor]:
    """Draws randomized strides, for the `starts` of `conv`, the poolings and their inverses.

    Along an axis with n windows, `n // 3` of the gaps between windows are one cell shorter than the
    stride, and as many gaps are one cell longer. The gaps come in random order. The first and last
    windows keep their places. Each axis is drawn on its own, and one draw serves the batch. An axis
    of stride 1 stays regular. Along an unbounded axis, the draw repeats every 96 windows.

    The inverse op finds the draw by itself, within one `tf.function` or between eager calls. To
    take a grid into or out of a `tf.function` or a dataset, take its `starts` along and pass them.

    Args:
        grid: The fine side.
        size: The window's size: an int, or one for each axis.
        strides: As in `max_pool`.
        padding: As in `max_pool`.
        dilation_rate: As in `max_pool`.
        seed: A `keras.random.SeedGenerator`, which advances, or an int.

    Returns:
        For each axis, int64 `[n]`: where each window starts, before padding.

    >>> grid, _ = tso.from_coords([[0, 3]], None, shape=[1, 12])
    >>> [starts] = tso.random_starts(grid, 2, seed=1)
    >>> sorted(np.diff(starts).tolist())
    [1, 1, 2, 3, 3]
    >>> tso.max_pool(grid, 2, starts=[starts])["shape"].numpy().tolist()
    [1, 6]
    """
    fine = as_sites(grid, "grid")
    window = pooling_window(ndim_of(fine.coords), size, strides, padding, dilation_rate, "size")
    coarse_shape = _coarse_shape(fine, window)
    with on_host():  # The vectors are short, and their lengths are read on the host.
        return _draw_starts(coarse_shape, window, seed)


def _draw_starts(coarse_shape: tf.Tensor, window: Window, seed: Any) -> list[tf.Tensor]:
    extents = tf.cast(coarse_shape[1:], tf.int64)
    counts = tf.where(extents < 0, _UNBOUNDED_PERIOD * tf.ones_like(extents), extents)
    # A pattern of one window is the regular spacing.
    is_strided = [stride > 1 for stride in window.strides]
    counts = tf.where(is_strided, tf.maximum(counts, 1), tf.ones_like(counts))
    noise = keras.random.uniform(
        (len(window.size), tf.cast(tf.reduce_max(counts), tf.int32)), dtype="float64", seed=seed
    )
    starts = []
    for axis, stride in enumerate(window.strides):
        gaps, changed = counts[axis] - 1, counts[axis] // 3
        # Gaps get a random rank. The first few by rank shrink by a cell, and the last few grow.
        rank = tf.cast(tf.argsort(noise[axis, :gaps], stable=True), tf.int64)
        change = tf.cast(rank >= gaps - changed, tf.int64) - tf.cast(rank < changed, tf.int64)
        starts.append(tf.pad(tf.cumsum(stride + change), [[1, 0]]))
    return starts


def regular_starts(grid: GridLike) -> list[tf.Tensor]:
    """The `starts` that stand for even strides."""
    ndim = ndim_of(as_sites(grid, "grid").coords)
    with on_host():
        return [tf.constant([0], tf.int64) for _ in range(ndim)]


def table_from_starts(
    source: SiteSet, window: Window, target: SiteSet | None, starts: Starts
) -> tuple[Table, SiteSet] | None:
    """The table and the output's sites, or `None` if `starts` is known to be regular.

    The op knows only even strides. So each coarse site is replaced by the fine cell at which its
    window begins, its corner, and the op joins the fine sites to those corners at stride 1.
    """
    if window.transposed != (target is not None):
        raise ValueError("`starts` needs a `target` on the way up, and none on the way down.")
    if not isinstance(starts, list | tuple) or len(starts) != len(window.size):
        raise ValueError(
            f"`starts` must be a list of a vector for each of the {len(window.size)} axes, as "
            f"`random_starts` returns, but is {starts!r}."
        )
    with on_host():
        vectors = [_checked_starts(vector) for vector in starts]
    if all(vector.shape.as_list() == [1] for vector in vectors):
        return None

    fine = source if target is None else target
    with on_host():
        before, _ = window.fitted(tf.cast(fine.shape[1:], tf.int64), tf)
        axes = [_Axis(vector, window, axis, before[axis]) for axis, vector in enumerate(vectors)]
    coarse = _reached_sites(fine, window, axes) if target is None else source
    columns = [axis.corners(coarse.coords[:, column]) for column, axis in enumerate(axes, 1)]
    with on_host():
        unbounded = tf.pad(coarse.shape[:1], [[0, len(axes)]], constant_values=-1)
    corners = SiteSet(tf.stack([coarse.coords[:, 0], *columns], 1), unbounded)
    unit = window._replace(
        strides=(1,) * len(axes), padding="valid", explicit_padding=(), output_padding=()
    )
    if target is None:
        return build_table(fine, unit, corners)[0], coarse
    return build_table(corners, unit, fine)[0], fine


def _checked_starts(values: TensorLike) -> tf.Tensor:
    starts = as_integers(values, "starts")
    require_rank(starts, "starts", [1], "[windows]")
    known = tf.get_static_value(starts)
    if known is not None and known.tolist() == [0]:
        return starts
    rises = tf.reduce_any(starts[:1] == 0) & tf.reduce_all(starts[1:] > starts[:-1])
    return guarded(starts, rises, "`starts` must rise from 0, but has:", starts)


def _coarse_shape(fine: SiteSet, window: Window) -> tf.Tensor:
    """Asks the op, with no sites, for the shape that even strides would give."""
    _, coarse = build_table(SiteSet(fine.coords[:0], fine.shape), window, None)
    return coarse.shape


class _Axis:
    """The windows along one axis."""

    def __init__(self, starts: tf.Tensor, window: Window, axis: int, pad: Any) -> None:
        self._starts, self._pad = starts, pad
        self._count = tf.size(starts, tf.int64)
        self._period = starts[-1] + window.strides[axis]
        self._taps = tf.range(window.size[axis], dtype=tf.int64) * window.dilations[axis]

    def corners(self, coarse: tf.Tensor) -> tf.Tensor:
        """The fine position at which the window of each coarse position begins."""
        laps = coarse // self._count
        return laps * self._period + tf.gather(self._starts, coarse % self._count) - self._pad

    def windows(self, fine: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For each position and tap, a coarse position, and whether that tap of it lies there."""
        wanted = fine[:, None] + self._pad - self._taps
        within = tf.reshape(wanted % self._period, [-1])
        index = tf.searchsorted(self._starts, within, "right", tf.int64) - 1
        coarse = wanted // self._period * self._count + tf.reshape(index, tf.shape(wanted))
        return coarse, self.corners(coarse) + self._pad == wanted


def _reached_sites(fine: SiteSet, window: Window, axes: Sequence[_Axis]) -> SiteSet:
    """The coarse sites whose windows hold a fine one.

    One axis after another is turned from fine to coarse, so that few candidates exist at a time.
    """
    rows, shape = fine.coords, _coarse_shape(fine, window)
    for column, axis in enumerate(axes, 1):
        coarse, hit = axis.windows(rows[:, column])
        extent = tf.cast(shape[column], tf.int64)
        hits = tf.where(hit & ((extent < 0) | ((coarse >= 0) & (coarse < extent))))
        rows = tf.gather(rows, hits[:, 0])
        parts = [rows[:, :column], tf.gather_nd(coarse, hits)[:, None], rows[:, column + 1 :]]
        rows = tf.concat(parts, 1)
    coords, shape, _ = raw_ops.sparse_ops_from_coords(rows, [shape], [], unique=False)
    return SiteSet(coords, shape)
