"""The ways from points to a grid."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.arrays.concat import concat
from tf_sparse_ops._ops.grids.grid import (
    GridLike,
    SparseGrid,
    as_shape,
    as_sites,
    ndim_of,
    new_grid,
    on_sites,
)
from tf_sparse_ops._ops.grids.numbering import noted_as_rows
from tf_sparse_ops._ops.grids.site_rules import SiteSet, trust
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import may_run_on_gpu, on_host
from tf_sparse_ops._ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    as_integers,
    checked_exact,
    has_dtype,
    optional,
    widened,
)
from tf_sparse_ops._ops.points.cloud import Cloud, as_lattice, as_positions, unrounded_positions
from tf_sparse_ops._ops.points.features import first_points, reduce_points
from tf_sparse_ops._ops.points.kernel_warnings import raise_deferred_warning
from tf_sparse_ops._ops.points.lookup import guarded_batch, rows_of

_REDUCTIONS = ("mean", "sum", "max", "first", "last", "mode", "unique")


def voxelize(
    points: TensorLike,
    features: TensorLike | None,
    voxel_size: TensorLike,
    *,
    bounds: TensorLike | None = None,
    mask: TensorLike | None = None,
    reduce: str = "mean",
    offsets: bool = False,
    max_points: int | None = None,
    target: GridLike | None = None,
) -> tuple[SparseGrid, Any]:
    """Puts each point in voxel `floor((point - low) / voxel_size)`, computed in float64.

    A point that is masked out, not finite or outside `[low, high)` is dropped, so NaN can pad.

    float32 points are refused where float32's step is over 1% of a voxel, as at map coordinates.
    Points that merely look as if float32 once rounded them get a warning: a `UserWarning` in an
    eager call, and one line on stderr in a graph.

    Args:
        points: One cloud `[P, D]`, a padded batch `[B, P, D]` or a ragged batch.
        features: `[..., C]` for each point, or `None` for one channel of ones.
        voxel_size: A number, or one for each axis.
        bounds: `(low, high)`, each a number or one for each axis. Without them `low` is 0 and the
            grid is unbounded.
        mask: True for the points to keep.
        reduce: How the points in a voxel merge: `"mean"`, `"sum"`, `"max"`, `"first"`, `"last"`,
            `"mode"` for each channel's most frequent value, or `"unique"`, for which two points in
            one voxel are an error.
        offsets: Appends D features to each point, before they merge: its place in its voxel, from
            -0.5 to 0.5. These offsets are computed in float64, together with the voxel.
        max_points: Merge only this many of a voxel's points, starting from the first. The other
            points still get that voxel's row as their `site`.
        target: A grid whose sites and shape the result takes. A point whose voxel is not one of
            them is dropped, and a site with no point gets zeros.

    Returns:
        The grid, and `site`: int64, with one entry for each point. The entry is the point's row in
        the grid, or -1 if the point was dropped.

    >>> grid, site = tso.voxelize([[0.7, 0.1], [-0.2, 0.3], [0.9, 0.4]], None, 0.5)
    >>> grid["coords"].numpy().tolist(), site.numpy().tolist()
    ([[0, -1, 0], [0, 1, 0]], [1, 0, 1])
    """
    cloud = Cloud(points, "points")
    voxel_size, corners = as_lattice(voxel_size, bounds)
    positions = unrounded_positions(as_positions(cloud.values), voxel_size)
    is_eager = tf.executing_eagerly()
    coords, shape, site = raw_ops.sparse_ops_voxelize(
        positions,
        voxel_size,
        corners,
        optional(cloud.row_splits),
        cloud.mask(mask),
        unique=checked_reduce(reduce) == "unique",
        defer_warning=is_eager,
        refuse_rounded=True,
    )
    if is_eager:
        raise_deferred_warning()
    places = raw_ops.sparse_ops_voxel_offsets(positions, voxel_size, corners) if offsets else None
    site_set = SiteSet(coords, shape)
    if target is None:
        trust(site_set)
    else:
        site_set, site = _sites_on_target(target, coords, shape, site)
    merging = site if max_points is None else first_points(site, site_set.coords, max_points)
    merged = _merged(cloud, features, site_set.coords, merging, reduce, places)
    site = noted_as_rows(cloud.like_points(site), site_set.coords, is_site=True)
    return on_sites(site_set, merged), site


def from_coords(
    coords: TensorLike,
    features: TensorLike | None,
    *,
    shape: TensorLike | None = None,
    mask: TensorLike | None = None,
    reduce: str = "mean",
) -> tuple[SparseGrid, Any]:
    """Makes a grid from integer positions, in any order and with repeats.

    Args:
        coords: `[P, 1 + D]` with the sample index first, or a padded or ragged batch `[B, P, D]`.
        features: `[..., C]` for each point, or `None` for one channel of ones.
        shape: The batch size and the extents. A batch size of `None` is read from `coords`, and an
            extent of -1 is unbounded. By default, the batch size is read and all extents are
            unbounded.
        mask: True for the points to keep. The other points may hold any values.
        reduce: As in `voxelize`.

    Returns:
        The grid, and `site`: int64, with one entry for each point. The entry is the point's row in
        the grid, or -1 if the point was dropped.

    >>> grid, site = tso.from_coords([[0, 7], [0, 2], [0, 7]], [[1.0], [5.0], [3.0]], reduce="sum")
    >>> grid["features"].numpy().tolist(), site.numpy().tolist()
    ([[5.0], [4.0]], [1, 0, 1])
    """
    cloud = Cloud(coords, "coords")
    # The GPU's kernel takes int32 positions on the host, to which they would have to be copied.
    dtypes = (tf.int64,) if may_run_on_gpu() else (tf.int64, tf.int32)
    positions = as_integers(cloud.values, "coords", dtypes)
    if cloud.row_splits is not None:
        positions = tf.concat([cloud.samples(positions.dtype)[:, None], positions], 1)
        columns = tf.shape(positions)[1:]
        with on_host():
            shape = as_shape(tf.fill(columns, -1) if shape is None else shape)
            batch = tf.where(shape[:1] == -1, tf.size(cloud.row_splits) - 1, shape[:1])
            shape = tf.concat([batch, shape[1:]], 0)
    coords, shape, site = raw_ops.sparse_ops_from_coords(
        positions,
        [] if shape is None else [as_shape(shape)],
        cloud.mask(mask),
        unique=checked_reduce(reduce) == "unique",
    )
    merged = _merged(cloud, features, coords, site, reduce)
    site = noted_as_rows(cloud.like_points(site), coords, is_site=True)
    return new_grid(merged, coords, shape), site


def checked_reduce(reduce: str) -> str:
    return checked_choice(reduce, "reduce", _REDUCTIONS)


def _sites_on_target(
    target: GridLike, coords: tf.Tensor, shape: tf.Tensor, site: tf.Tensor
) -> tuple[SiteSet, tf.Tensor]:
    """The target's sites, and `site` renumbered from the points' own `coords` to those."""
    wanted = as_sites(target, "target")
    if not coords.shape[1:].is_compatible_with(wanted.coords.shape[1:]):
        raise ValueError(
            f"`target` must have the points' {ndim_of(coords)} axes, "
            f"but has {ndim_of(wanted.coords)}."
        )
    with on_host():
        batch = shape[0]
    rows = rows_of(wanted, guarded_batch(coords, batch, wanted, "target"))
    # A GPU has no `tf.pad` for int64.
    after_none = concat([tf.constant([-1], tf.int64), rows], 0)
    return wanted, tf.gather(after_none, site + 1)


def _merged(
    cloud: Cloud,
    features: TensorLike | None,
    coords: tf.Tensor,
    site: tf.Tensor,
    reduce: str,
    offsets: tf.Tensor | None = None,
) -> tf.Tensor:
    """Merges the features of the points that `site` puts on each row of `coords`."""
    if features is None:
        values = tf.ones_like(site, tf.float32)[..., None]
    else:
        values = cloud.laid_out(features, "features")
    dtype = values.dtype if values.dtype.is_floating and has_dtype(features) else tf.float32
    reduce = "sum" if reduce == "unique" else reduce
    merged = reduce_points(as_floats(values, "features", dtype), site, coords, reduce)
    if values.dtype.is_integer:
        values = widened(values)
        with tf.control_dependencies([merged]):  # That op names features of the wrong shape.
            of_kept_points = tf.where(site[..., None] >= 0, values, tf.zeros_like(values))
        merged = checked_exact(merged, of_kept_points, "features")
    if offsets is None:
        return merged
    return tf.concat([merged, reduce_points(tf.cast(offsets, dtype), site, coords, reduce)], 1)


@tf.RegisterGradient("SparseOps>VoxelOffsets")
def _voxel_offsets_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    """A point with no voxel is never merged, so its `grad` is already 0."""
    points, voxel_size, *bounds = op.inputs
    return [tf.cast(grad / voxel_size, points.dtype), None, *(None for _ in bounds)]


tf.no_gradient("SparseOps>Voxelize")
tf.no_gradient("SparseOps>FromCoords")
