"""Gives a grid the extents that a network was made for."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_sites, ndim_of
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import guarded

_CURE = "Voxelize with `bounds` that give its extent, with the axes in the same order."


def bounded_to(
    grid: GridLike, extent: Sequence[int], owner: str, spare: Sequence[int] | int = 0
) -> SparseGrid:
    """The same sites and features, in `extent`.

    A bounded axis of another length is an error, since its voxels or its bounds are not those that
    the network was made for. On an unbounded axis, a site outside is an error.

    Args:
        grid: Its sites are not otherwise checked.
        extent: A size for each axis.
        owner: The name of the layer that needs this extent, for messages.
        spare: Further cells at the high end of each axis. A grid may have them, and the result
            does.
    """
    coords, shape = as_sites(grid, "grid")
    subject = f"{owner} has the extent {tuple(extent)}"
    if ndim_of(coords) != len(extent):
        raise ValueError(f"{subject}, but the grid has {ndim_of(coords)} axes.")

    widest = np.add(extent, spare).tolist()
    positions = tf.cast(coords[:, 1:], tf.float64)  # A GPU cannot find the minimum of int64.
    corners = tf.stack([tf.reduce_min(positions, 0), tf.reduce_max(positions, 0)])
    message = (
        f"{subject}, but the grid has sites outside it. {_CURE} The grid's extents, and its lowest "
        "and highest positions, are:"
    )
    with on_host():
        own = _checked_extents(shape[1:], extent, widest, subject)
        lowest, highest = tf.unstack(corners)
        holds_sites = tf.reduce_all((lowest >= 0) & (highest < widest))
        bounded = tf.concat([shape[:1], widest], 0)
        shown = tf.unstack(tf.saturate_cast(corners, tf.int64))
        bounded = guarded(bounded, holds_sites, message, own, *shown)
    return {"features": grid["features"], "coords": coords, "shape": bounded}


def _checked_extents(
    own: tf.Tensor, extent: Sequence[int], widest: list[int], subject: str
) -> tf.Tensor:
    """Returns `own`, the grid's extents, behind their comparison with the two limits."""
    message = f"{subject}, but the grid has another. {_CURE} The grid's extent is "
    known = tf.get_static_value(own)
    sizes = own if known is None else known
    fits = (sizes < 0) | ((sizes >= list(extent)) & (sizes <= widest))
    if known is None:
        return guarded(own, tf.reduce_all(fits), message, own)
    if not fits.all():
        raise ValueError(f"{message}{tuple(known.tolist())}.")
    return own
