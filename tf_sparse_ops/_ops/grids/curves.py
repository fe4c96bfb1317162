"""Orders the sites of a grid along space-filling curves.

The op has one depth for the whole batch. Two facts let each sample have its own:

- Doubling the positions and adding a bit of depth leaves the order as it was.
- With D axes, Hilbert's curve of depth d + D begins with that of depth d.

Numbers for each sample are float64. It holds every position exactly, and has the pooling that int64
lacks. They stay on the device, so that a GPU waits only for the op.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.global_pool import global_pool
from tf_sparse_ops._ops.grids.grid import GridLike, as_sites, ndim_of, on_sites
from tf_sparse_ops._ops.grids.site_rules import SiteSet
from tf_sparse_ops._ops.plumbing.cache import Cache
from tf_sparse_ops._ops.plumbing.checks import checked_choice, checked_int32
from tf_sparse_ops._ops.plumbing.library import raw_ops

CURVES = ("z", "z-trans", "hilbert", "hilbert-trans")

# Pointcept takes three axes of 16 bits. That leaves 15 bits of a code for the sample index.
_NEAR_BITS_OF_AN_AXIS = 16
_NEAR_BITS_OF_ALL_AXES = 48
_POWERS_OF_TWO = 2.0 ** np.arange(63)

_CODES_OF_ALL_CURVES: Cache["CurveDepth", tf.Tensor] = Cache()
_ORDERS: Cache[tuple["CurveDepth", int | None], tf.Tensor] = Cache()  # Of one curve, or of all.
_POSITIONS_FROM_LOW_CORNER: Cache[None, tf.Tensor] = Cache()


class CurveDepth(NamedTuple):
    """How attention finds the depth of a sample's curves."""

    given: int | None
    spare_cells: int = 0  # With no given depth, the cube holds so many cells past the sample.


def curve_codes(grid: GridLike, curve: str, *, depth: int | None = None) -> tf.Tensor:
    """Each site's place along a curve that keeps nearby sites together, as Pointcept numbers it.

    Sorting by the codes puts the samples in order, and each sample's sites in order along the
    curve. A site's place does not depend on the other samples.

    Args:
        grid: A grid with no negative position.
        curve: `"z"` (Morton's order) or `"hilbert"`. `"z-trans"` and `"hilbert-trans"` first
            exchange the first two axes.
        depth: The number of bits in a position, on which Hilbert's order depends. By default, each
            sample gets its own depth from its largest position.

    Returns:
        int64 `[N]`: the site's place, plus `2^(D * d)` times its sample index, where d is the
        largest depth of any sample.

    >>> grid, _ = tso.from_coords([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1]], None)
    >>> tso.curve_codes(grid, "hilbert").numpy().tolist()
    [0, 1, 3, 2]
    """
    curve, depth = checked_choice(curve, "curve", CURVES), checked_depth(depth)
    site_set = as_sites(grid, "grid")
    if depth is not None or curve.startswith("z"):  # Morton's places are the same at any depth.
        return raw_ops.sparse_ops_curve_codes(*site_set, curves=[curve], depth=depth or 0)[0]
    _, highest = _corners(site_set)
    return _codes_at_depths(site_set, [curve], _bits_of_largest(highest))[0]


def checked_depth(depth: int | None) -> int | None:
    return None if depth is None else checked_int32(depth, "depth")


def curve_order(site_set: SiteSet, depth: CurveDepth, curve: int | tf.Tensor) -> tf.Tensor:
    """The rows in order along the curve with that index in `CURVES`.

    Each curve is sorted once for a set of sites, however many layers ask for it.
    """
    if not tf.is_tensor(curve):

        def sort() -> tf.Tensor:
            return raw_ops.sparse_ops_curve_order(codes_of_all_curves(site_set, depth)[curve])

        return _ORDERS.get_or_make(site_set.coords, (depth, curve), sort)

    def sort_all() -> tf.Tensor:
        return tf.stack([curve_order(site_set, depth, index) for index in range(len(CURVES))])

    orders = _ORDERS.get_or_make(site_set.coords, (depth, None), sort_all)
    return tf.gather(orders, curve, name="curve_index")


def codes_of_all_curves(site_set: SiteSet, depth: CurveDepth) -> tf.Tensor:
    """`[4, N]`, in the order of `CURVES`, for samples that lie anywhere. See `PatchAttention`."""

    def compute() -> tf.Tensor:
        lowest, highest = _corners(site_set)
        starts = tf.where(_is_far(lowest, highest, depth.given), lowest, tf.minimum(lowest, 0))
        if depth.given is None:
            depths = _bits_of_largest(highest - starts + depth.spare_cells)
        else:  # The least depth that holds the sample, and has the same curve.
            depths = _bits_of_largest(highest - starts)
            depths += (depth.given - depths) % ndim_of(site_set.coords)
        return _codes_at_depths(moved(site_set, -starts), CURVES, depths)

    return _CODES_OF_ALL_CURVES.get_or_make(site_set.coords, depth, compute)


def positions_from_low_corner(site_set: SiteSet) -> tf.Tensor:
    """`[N, D]`: each position, less its sample's lowest on that axis."""

    def compute() -> tf.Tensor:
        return site_set.coords[:, 1:] - _for_each_site(_corners(site_set)[0], site_set)

    return _POSITIONS_FROM_LOW_CORNER.get_or_make(site_set.coords, None, compute)


def far_origins(site_set: SiteSet, depth: int | None, step: int) -> tf.Tensor:
    """`[B, D]`: a far sample's low corner, rounded down to a multiple of `step`, or else zeros."""
    lowest, highest = _corners(site_set)
    return tf.where(_is_far(lowest, highest, depth), tf.floor(lowest / step) * step, 0)


def moved(site_set: SiteSet, moves: tf.Tensor) -> SiteSet:
    """Adds each sample's row of `moves`, `[B, D]`, to its positions."""
    with_samples = tf.concat([tf.zeros_like(moves[:, :1]), moves], 1)
    return site_set._replace(coords=site_set.coords + _for_each_site(with_samples, site_set))


def _corners(site_set: SiteSet) -> tuple[tf.Tensor, tf.Tensor]:
    """Each sample's lowest and highest position on each axis, as two `[B, D]`."""
    ndim, positions = ndim_of(site_set.coords), tf.cast(site_set.coords[:, 1:], tf.float64)
    largest = global_pool(on_sites(site_set, tf.concat([-positions, positions], 1)), reduce="max")
    return -largest[:, :ndim], largest[:, ndim:]


def _is_far(lowest: tf.Tensor, highest: tf.Tensor, depth: int | None) -> tf.Tensor:
    """`[B, 1]`: whether a sample lies far from the origin, or past the cube of a given `depth`."""
    near_bits = min(_NEAR_BITS_OF_AN_AXIS, _NEAR_BITS_OF_ALL_AXES // lowest.shape[1])
    side = 2.0 ** min(near_bits, depth or near_bits)
    is_outside = (lowest <= -(2.0**near_bits)) | (highest - tf.minimum(lowest, 0) >= side)
    return tf.reduce_any(is_outside, 1, keepdims=True)


def _bits_of_largest(positions: tf.Tensor) -> tf.Tensor:
    """From `[B, D]` to `[B, 1]`."""
    largest = tf.reduce_max(positions, 1, keepdims=True)
    return tf.reduce_sum(tf.cast(largest >= _POWERS_OF_TWO, tf.float64), 1, keepdims=True)


def _for_each_site(values: tf.Tensor, site_set: SiteSet) -> tf.Tensor:
    return tf.cast(raw_ops.sparse_ops_broadcast(values, *site_set), tf.int64)


def _codes_at_depths(site_set: SiteSet, curves: Sequence[str], depths: tf.Tensor) -> tf.Tensor:
    """`[curves, N]`, where each sample has its own of `depths`, which is `[B, 1]`."""
    ndim = ndim_of(site_set.coords)
    samples, positions = site_set.coords[:, :1], site_set.coords[:, 1:]
    deepest = tf.maximum(tf.reduce_max(depths), 0)
    doublings = _for_each_site(deepest - depths, site_set)
    deepest = tf.cast(deepest, tf.int64)
    # A negative position stays as it is, for the op's error to show.
    doubled = tf.where(positions < 0, positions, tf.bitwise.left_shift(positions, doublings))
    # The op takes its depth from the largest position, so the cube's far corner joins the sites.
    far_corner = tf.bitwise.left_shift(tf.constant([[0] + [1] * ndim], tf.int64), deepest)
    coords = tf.concat([tf.concat([samples, doubled], 1), tf.maximum(far_corner - 1, 0)], 0)
    codes = raw_ops.sparse_ops_curve_codes(coords, site_set.shape, curves=list(curves), depth=0)
    firsts = tf.bitwise.left_shift(samples[:, 0], ndim * deepest)
    return firsts + tf.bitwise.right_shift(codes[:, :-1] - firsts, ndim * doublings[:, 0])


tf.no_gradient("SparseOps>CurveCodes")
tf.no_gradient("SparseOps>CurveOrder")
