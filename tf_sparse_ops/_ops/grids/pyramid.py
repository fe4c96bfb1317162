"""The coarser levels of a grid."""

import itertools
from collections.abc import Hashable

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.draws import note_way_down
from tf_sparse_ops._ops.grids.grid import (
    GridLike,
    SparseGrid,
    as_grid,
    as_sites,
    ndim_of,
    new_grid,
    sites_of,
)
from tf_sparse_ops._ops.grids.site_rules import SiteSet, trust
from tf_sparse_ops._ops.grids.table import reverse, table_to_new_sites, table_to_target
from tf_sparse_ops._ops.plumbing.cache import Cache, shape_key
from tf_sparse_ops._ops.plumbing.checks import Padding, Sizes, checked_int, checked_sizes, per_axis
from tf_sparse_ops._ops.plumbing.geometry import Window, pooling_window
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import no_channels

# By the strides and the fine `shape`. Layers that share a target can then share its tables.
_COARSENED: Cache[tuple[tuple[int, ...], Hashable], SiteSet] = Cache()


def coarsen(grid: GridLike, strides: Sizes) -> SparseGrid:
    """A grid on the sites `floor(position / strides)`, to serve as a `target`.

    The grid has no channels: its features are `[M, 0]`. MinkowskiEngine's strided layers have these
    sites, whatever their kernel size.

    >>> grid, _ = tso.from_coords([[0, 2], [0, 3], [0, 8]], None, shape=[1, 9])
    >>> coarse = tso.coarsen(grid, 2)
    >>> coarse["coords"].numpy().tolist(), coarse["shape"].numpy().tolist()
    ([[0, 1], [0, 4]], [1, 5])
    """
    coords, shape = as_sites(grid, "grid")
    divisors = (1, *per_axis(checked_sizes(strides, "strides"), "strides", ndim_of(coords)))

    def divide() -> SiteSet:
        with on_host():
            rounded_up = -(-shape // divisors)  # In this form it cannot overflow.
            coarse_shape = tf.where(shape < 0, shape, rounded_up)
        found = raw_ops.sparse_ops_from_coords(coords // divisors, [coarse_shape], [], unique=False)
        return SiteSet(*found[:2])

    coarse = _COARSENED.get_or_make(coords, (divisors, shape_key(shape)), divide)
    note_way_down(SiteSet(coords, shape), coarse, divisors[1:], None)
    return new_grid(no_channels(coarse.coords, tf.float32), *coarse)


def build_pyramid(
    grid: GridLike,
    size: Sizes = 2,
    *,
    strides: Sizes = 2,
    padding: Padding = "valid",
    kernel_size: Sizes = 3,
    levels: int | None = None,
) -> SparseGrid:
    """Builds a grid's tables ahead of time, so that no eager pass, forward or backward, has to.

    Each level gets the submanifold tables for `kernel_size` and for size 1. It also gets the tables
    to the next level and back, which convolutions and poolings share. Tables stay with the `coords`
    tensor, as far as `limit_table_cache` allows. They do not cross into a `tf.function` or out of
    `tf.data`, so call this in a Python loader's thread.

    Args:
        grid: The finest level.
        size: The size of the window between levels.
        strides: The strides of that window, as in `conv`.
        padding: The padding of that window, as in `conv`.
        kernel_size: The size of the submanifold convolutions, which have `"same"` padding.
        levels: The number of levels, including the finest. By default, levels are added until the
            window no longer fits or the grid stops changing.

    Returns:
        The grid as a dict of tensors. Use this grid from then on, since the tables belong to its
        `coords` tensor.

    >>> grid, _ = tso.voxelize(np.random.rand(100, 3), None, 0.1)
    >>> tso.models.UNet([8, 16])(tso.build_pyramid(grid, levels=2))["features"].shape[1]
    8
    """
    grid = as_grid(grid)
    if levels is None and not tf.executing_eagerly():
        raise ValueError("`levels` must be given in a graph, where the sites are not yet known.")
    if levels is not None:
        levels = checked_int(levels, "levels")
    ndim, fine = ndim_of(grid["coords"]), sites_of(grid)
    down = pooling_window(ndim, size, strides, padding, 1, "size")
    if levels is None and min(down.strides) < 2:
        raise ValueError("`levels` must be given with a stride of 1, which never shrinks an axis.")
    within = [pooling_window(ndim, k, 1, "same", 1, "kernel_size") for k in (kernel_size, 1)]
    for level in itertools.count(1):
        for window in within:
            table = table_to_target(fine, window, fine)
            if not window.is_centered():  # A centred table serves as its own reverse.
                reverse(table, fine.coords)
        if level == levels or (levels is None and not _fits(down, fine)):
            break
        table, coarse = table_to_new_sites(fine, down)
        trust(coarse)
        reverse(table, fine.coords)
        if levels is None and _are_equal(fine, coarse):
            break
        fine = coarse
    return grid


def _are_equal(a: SiteSet, b: SiteSet) -> bool:
    if not np.array_equal(a.shape, b.shape) or a.coords.shape != b.coords.shape:
        return False
    return bool(tf.reduce_all(a.coords == b.coords))


def _fits(window: Window, fine: SiteSet) -> bool:
    """Whether the window leaves at least one cell along every bounded axis."""
    extents = fine.shape.numpy()[1:].astype(np.int64)
    _, coarse_extents = window.fitted(extents)
    return bool(np.all((extents < 0) | (coarse_extents > 0)))
