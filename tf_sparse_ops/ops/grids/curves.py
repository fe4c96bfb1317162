"""Orders the sites of a grid along space-filling curves."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops.ops.grids.global_pool import global_pool
from tf_sparse_ops.ops.grids.grid import GridLike, as_sites, on_sites
from tf_sparse_ops.ops.grids.site_rules import SiteSet
from tf_sparse_ops.ops.plumbing.cache import Cache
from tf_sparse_ops.ops.plumbing.checks import checked_choice, checked_int32
from tf_sparse_ops.ops.plumbing.library import raw_ops

CURVES = ("z", "z-trans", "hilbert", "hilbert-trans")

_CODES_OF_ALL_CURVES: Cache[int | None, tf.Tensor] = Cache()  # By depth.


def curve_codes(grid: GridLike, curve: str, *, depth: int | None = None) -> tf.Tensor:
    """Each site's place along a curve that keeps nearby sites together, as Pointcept numbers it.

    Sorting by the codes puts the samples in order, and each one's sites along the curve.

    Args:
        grid: Its positions must be from 0 up.
        curve: `"z"` (Morton's order) or `"hilbert"`. `"z-trans"` and `"hilbert-trans"` first
            exchange the first two axes.
        depth: The bits of a position. By default, those of the largest position in the whole batch.
            Hilbert's order changes with it, so fix it to make samples independent of their batch.

    Returns:
        int64 `[N]`: the place, plus `2^(D * depth)` times the sample index.

    >>> grid, _ = tso.from_coords([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1]], None)
    >>> tso.curve_codes(grid, "hilbert").numpy().tolist()
    [0, 1, 3, 2]
    """
    curve = checked_choice(curve, "curve", CURVES)
    return _codes(as_sites(grid, "grid"), [curve], checked_depth(depth))[0]


def checked_depth(depth: int | None) -> int | None:
    return None if depth is None else checked_int32(depth, "depth")


def codes_of_all_curves(site_set: SiteSet, depth: int | None) -> tf.Tensor:
    """`[4, N]`, in the order of `CURVES`.

    Along an axis where a sample has negative positions, it is first moved to start at 0.
    """

    def compute() -> tf.Tensor:
        # float64 holds every position exactly, and has the pooling that int64 lacks.
        negated = on_sites(site_set, -tf.cast(site_set.coords, tf.float64))
        shifts = tf.maximum(global_pool(negated, reduce="max"), 0)
        moves = tf.cast(raw_ops.sparse_ops_broadcast(shifts, *site_set), tf.int64)
        return _codes(site_set._replace(coords=site_set.coords + moves), CURVES, depth)

    return _CODES_OF_ALL_CURVES.get_or_make(site_set.coords, depth, compute)


def _codes(site_set: SiteSet, curves: Sequence[str], depth: int | None) -> tf.Tensor:
    return raw_ops.sparse_ops_curve_codes(*site_set, curves=list(curves), depth=depth or 0)


tf.no_gradient("SparseOps>CurveCodes")
