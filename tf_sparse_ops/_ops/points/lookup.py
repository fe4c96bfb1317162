"""Finds the rows of positions."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, as_sites, ndim_of
from tf_sparse_ops._ops.grids.numbering import noted_as_rows
from tf_sparse_ops._ops.grids.site_rules import SiteSet, is_trusted
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_integers


def lookup(grid: GridLike, coords: TensorLike) -> tf.Tensor:
    """The row of each position in a grid, or -1. `to_points(grid, rows)` then reads those rows.

    Args:
        grid: Only its sites are read.
        coords: Integers `[P, 1 + D]` with the sample index first, in any order and with repeats.
            More leading axes are allowed.

    Returns:
        int64 `[P]`.

    >>> grid, _ = tso.from_coords([[0, 2], [0, 3], [0, 7]], None)
    >>> tso.lookup(grid, [[0, 7], [0, 4], [0, 2]]).numpy().tolist()
    [2, -1, 0]
    """
    site_set, positions = as_sites(grid, "grid"), as_integers(coords, "coords")
    if positions.shape.rank == 1 and positions.shape[0] == 0:  # An empty list has no columns.
        positions = tf.reshape(positions, [0, 1 + ndim_of(site_set.coords)])
    return noted_as_rows(rows_of(site_set, positions), site_set.coords)


def rows_of(site_set: SiteSet, positions: tf.Tensor) -> tf.Tensor:
    return raw_ops.sparse_ops_lookup(positions, *site_set, sites_are_checked=is_trusted(site_set))


def guarded_batch(tensor: tf.Tensor, batch: tf.Tensor, site_set: SiteSet, name: str) -> tf.Tensor:
    """`tensor`, behind a check that the points' `batch` size, on the host, is that of a grid."""
    message = f"The points must have as many samples as `{name}`, but the two have:"
    with on_host():
        own = site_set.shape[0]
        check = tf.Assert(batch == own, [message, batch, own])
    with tf.control_dependencies([check]):
        return tf.identity(tensor)


tf.no_gradient("SparseOps>Lookup")
