"""The coarser levels of a grid."""

import itertools

import numpy as np
import tensorflow as tf

from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid, as_grid, as_sites, ndim_of, new_grid
from tf_sparse_ops.ops.grids.table import (
    Sites,
    reverse,
    rulebook_to_new_sites,
    rulebook_to_target,
)
from tf_sparse_ops.ops.plumbing.cache import memo_of, shape_key
from tf_sparse_ops.ops.plumbing.checks import Padding, Sizes, checked_int, checked_sizes, per_axis
from tf_sparse_ops.ops.plumbing.geometry import Window, pooling_window
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.tensors import row_count


def coarsen(grid: GridLike, strides: Sizes) -> SparseGrid:
    """The sites `floor(position / strides)`, to serve as a `target`. Its features are `[M, 0]`.

    MinkowskiEngine's strided layers have these sites, whatever their kernel size.

    >>> grid, _ = tso.from_coords([[0, 2], [0, 3], [0, 8]], None, shape=[1, 9])
    >>> coarse = tso.coarsen(grid, 2)
    >>> coarse["coords"].numpy().tolist(), coarse["shape"].numpy().tolist()
    ([[0, 1], [0, 4]], [1, 5])
    """
    coords, shape = as_sites(grid, "grid")
    divisors = (1, *per_axis(checked_sizes(strides, "strides"), "strides", ndim_of(coords)))
    memo, key = memo_of(coords), ("coarsened", divisors, shape_key(shape))
    if key not in memo:
        extents = tf.where(shape < 0, shape, -(-shape // divisors))
        memo[key] = raw_ops.sparse_ops_from_coords(coords // divisors, [extents], [], unique=False)[
            :2
        ]
    return new_grid(tf.zeros([row_count(memo[key][0]), 0]), *memo[key])


def build_pyramid(
    grid: GridLike,
    size: Sizes = 2,
    *,
    strides: Sizes = 2,
    padding: Padding = "valid",
    kernel_size: Sizes = 3,
    levels: int | None = None,
) -> SparseGrid:
    """Builds a grid's tables ahead of time, so that eager passes over it, both ways, build none.

    Each level gets its submanifold tables, of `kernel_size` and of size 1, and the table to the
    next level and back, which poolings share. Tables stay with the `coords` tensor. They do not
    cross into a `tf.function` or out of `tf.data`, so call this in a Python loader's thread.

    Args:
        grid: The finest level.
        size: Of the window between levels: 2 for k2s2, 3 for k3s2. It, `strides` and `padding` are
            as in `conv`.
        kernel_size: Of the submanifold convolutions, with `"same"` padding.
        levels: How many, the finest included. By default, until the window no longer fits or the
            grid stops changing.

    Returns:
        The grid as tensors, which hold the tables.

    >>> grid, _ = tso.voxelize(np.random.rand(100, 3), None, 0.1)
    >>> tso.models.UNet([8, 16])(tso.build_pyramid(grid, levels=2))["features"].shape[1]
    8
    """
    grid = as_grid(grid)
    if levels is None and not tf.executing_eagerly():
        raise ValueError("`levels` must be given in a graph, where the sites are not yet known.")
    ndim, sites = ndim_of(grid["coords"]), (grid["coords"], grid["shape"])
    down = pooling_window(ndim, size, strides, padding, 1, "size")
    if levels is None and min(down.strides) < 2:
        raise ValueError("`levels` must be given with a stride of 1, which never shrinks an axis.")
    within = [pooling_window(ndim, k, 1, "same", 1, "kernel_size") for k in (kernel_size, 1)]
    for level in itertools.count(1):
        for window in within:
            rulebook = rulebook_to_target(sites, window, sites)
            if not window.is_centered():
                reverse(rulebook, sites[0])
        if not _fits(down, sites) if levels is None else level == checked_int(levels, "levels"):
            break
        rulebook, coarse = rulebook_to_new_sites(sites, down)
        reverse(rulebook, sites[0])
        if levels is None and all(map(np.array_equal, sites, coarse)):
            break
        sites = coarse
    return grid


def _fits(window: Window, sites: Sites) -> bool:
    fine = sites[1].numpy()[1:].astype(np.int64)
    return bool(np.all((fine < 0) | (window.fitted(fine)[1] > 0)))
