"""The ways from points to a grid."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops.ops.grids.grid import SparseGrid, as_shape, new_grid
from tf_sparse_ops.ops.plumbing.checks import checked_choice
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.placement import may_run_on_gpu, on_host
from tf_sparse_ops.ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    as_integers,
    as_tensor,
    checked_exact,
    has_dtype,
    optional,
    widened,
)
from tf_sparse_ops.ops.points.features import first_points, reduce_points
from tf_sparse_ops.ops.points.kernel_warnings import raise_deferred_warning

_REDUCTIONS = ("mean", "sum", "max", "first", "last", "unique")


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
) -> tuple[SparseGrid, Any]:
    """Puts each point in voxel `floor((point - low) / voxel_size)`, computed in float64.

    A point that is masked out, not finite or outside `[low, high)` is dropped, so NaN can pad.

    Points that float32 seems to have rounded by over 1% of a voxel get a warning: a `UserWarning`
    in an eager call, and one line on stderr in a graph.

    Args:
        points: One cloud `[P, D]`, a padded batch `[B, P, D]` or a ragged batch.
        features: `[..., C]` for each point, or `None` for one channel of ones.
        voxel_size: A number, or one for each axis.
        bounds: `(low, high)`, each a number or one for each axis. Without them `low` is 0 and the
            grid is unbounded.
        mask: True for the points to keep.
        reduce: How the points in a voxel merge: `"mean"`, `"sum"`, `"max"`, `"first"`, `"last"`,
            or `"unique"`, for which two are an error.
        offsets: Appends D features to each point, before they merge: its place in its voxel, from
            -0.5 to 0.5. They are computed in float64, together with the voxel.
        max_points: Only so many of a voxel's points merge, the first ones. The others still get
            that voxel as their `site`.

    Returns:
        The grid, and `site`: int64, shaped like the points, with each one's row or -1.

    >>> grid, site = tso.voxelize([[0.7, 0.1], [-0.2, 0.3], [0.9, 0.4]], None, 0.5)
    >>> grid["coords"].numpy().tolist(), site.numpy().tolist()
    ([[0, -1, 0], [0, 1, 0]], [1, 0, 1])
    """
    cloud = _Cloud(points, "points")
    positions = as_tensor(cloud.values, "points")
    if positions.dtype in (tf.float16, tf.bfloat16):
        raise TypeError(
            f"`points` must be float32 or float64, but are {positions.dtype.name}, which has "
            "already rounded them. Under mixed precision, give every layer and model that they "
            "pass through `autocast=False`."
        )
    if positions.dtype != tf.float32:
        positions = as_floats(positions, "points", tf.float64)
    with on_host():
        voxel_size = as_floats(voxel_size, "voxel_size", tf.float64)
        corners = [] if bounds is None else [_as_bounds(bounds)]
    is_eager = tf.executing_eagerly()
    coords, shape, site = raw_ops.sparse_ops_voxelize(
        positions,
        voxel_size,
        corners,
        optional(cloud.row_splits),
        cloud.mask(mask),
        unique=checked_reduce(reduce) == "unique",
        defer_warning=is_eager,
    )
    if is_eager:
        raise_deferred_warning()
    places = raw_ops.sparse_ops_voxel_offsets(positions, voxel_size, corners) if offsets else None
    return cloud.gather(features, coords, shape, site, reduce, places, max_points)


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
            extent of -1 is unbounded. Both are the default.
        mask: True for the points to keep. The others may hold anything.
        reduce: As in `voxelize`.

    Returns:
        The grid, and `site`: int64, shaped like the points, with each one's row or -1.

    >>> grid, site = tso.from_coords([[0, 7], [0, 2], [0, 7]], [[1.0], [5.0], [3.0]], reduce="sum")
    >>> grid["features"].numpy().tolist(), site.numpy().tolist()
    ([[5.0], [4.0]], [1, 0, 1])
    """
    cloud = _Cloud(coords, "coords")
    # The GPU's kernel takes int32 positions on the host, to which they would have to be copied.
    dtypes = (tf.int64,) if may_run_on_gpu() else (tf.int64, tf.int32)
    positions = as_integers(cloud.values, "coords", dtypes)
    if cloud.row_splits is not None:
        with on_host():
            sample = tf.ragged.row_splits_to_segment_ids(cloud.row_splits, out_type=positions.dtype)
        positions = tf.concat([sample[:, None], positions], 1)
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
    return cloud.gather(features, coords, shape, site, reduce)


def checked_reduce(reduce: str) -> str:
    return checked_choice(reduce, "reduce", _REDUCTIONS)


def _as_bounds(bounds: TensorLike) -> tf.Tensor:
    if not isinstance(bounds, list | tuple):
        return as_floats(bounds, "bounds", tf.float64)
    corners = [as_floats(corner, "bounds", tf.float64) for corner in bounds]
    if len(corners) != 2 or not (
        0 in [corner.shape.rank for corner in corners]
        or corners[0].shape.is_compatible_with(corners[1].shape)
    ):
        raise ValueError(f"`bounds` must be two corners, (low, high), but is {bounds!r}.")
    low, high = corners
    # One corner may be a single number where the other has one for each axis.
    return tf.stack([low + tf.zeros_like(high), high + tf.zeros_like(low)])


def _flat_rows(batch: tf.RaggedTensor) -> tf.Tensor:
    """The points of all samples, one after another.

    `tf.ragged.constant` makes the last axis ragged too, so that is accepted if its rows are equally
    long.
    """
    rows = batch.values
    if not isinstance(rows, tf.RaggedTensor):
        return rows
    if rows.shape[0] == 0:
        raise ValueError("A batch with no points has no number of axes unless `ragged_rank=1`.")
    with on_host():
        lengths = rows.row_lengths()
        tf.debugging.assert_equal(lengths, lengths[:1], "Only the points of a batch may be ragged.")
        size = tf.stack([rows.nrows(), tf.maximum(tf.reduce_max(lengths), 0)])
    return tf.reshape(rows.values, size)  # A GPU has no kernel for `to_tensor`.


class _Cloud:
    """Points, with a ragged batch flattened, and the arguments that must be laid out like them."""

    def __init__(self, points: TensorLike, name: str) -> None:
        self._name = name
        self._ragged = points if isinstance(points, tf.RaggedTensor) else None
        self.values, self.row_splits = points, None
        if self._ragged is not None:
            self.values = _flat_rows(points)
            with on_host():
                self.row_splits = tf.cast(points.row_splits, tf.int64)

    def _laid_out(self, value: TensorLike, name: str) -> tf.Tensor:
        """An argument with an entry for each point, flattened if the points were."""
        if isinstance(value, tf.RaggedTensor) != (self._ragged is not None):
            raise TypeError(f"`{name}` must be ragged if `{self._name}` is, and only then.")
        if self._ragged is None:
            return as_tensor(value, name)
        with on_host():
            same_rows = tf.debugging.assert_equal(
                tf.cast(value.row_splits, tf.int64),
                self.row_splits,
                f"`{name}` must have as many points in each sample as `{self._name}`.",
            )
        with tf.control_dependencies([same_rows]):
            return tf.identity(_flat_rows(value))

    def mask(self, mask: TensorLike | None) -> list[tf.Tensor]:
        return [] if mask is None else [tf.cast(self._laid_out(mask, "mask"), tf.bool)]

    def gather(
        self,
        features: TensorLike | None,
        coords: tf.Tensor,
        shape: tf.Tensor,
        site: tf.Tensor,
        reduce: str,
        offsets: tf.Tensor | None = None,
        max_points: int | None = None,
    ) -> tuple[SparseGrid, Any]:
        """Merges the points' features onto the sites that an op found, and returns `grid, site`."""
        if features is None:
            values = tf.ones_like(site, tf.float32)[..., None]
        else:
            values = self._laid_out(features, "features")
        dtype = values.dtype if values.dtype.is_floating and has_dtype(features) else tf.float32
        floats = as_floats(values, "features", dtype)
        merging = site if max_points is None else first_points(site, coords, max_points)
        reduce = "sum" if reduce == "unique" else reduce
        merged = reduce_points(floats, merging, coords, reduce)
        if values.dtype.is_integer:
            values = widened(values)
            with tf.control_dependencies([merged]):  # That op names features of the wrong shape.
                of_kept_points = tf.where(merging[..., None] >= 0, values, tf.zeros_like(values))
            merged = checked_exact(merged, of_kept_points, "features")
        if offsets is not None:
            merged_offsets = reduce_points(tf.cast(offsets, dtype), merging, coords, reduce)
            merged = tf.concat([merged, merged_offsets], 1)
        if self._ragged is not None:
            site = self._ragged.with_values(site)
        return new_grid(merged, coords, shape), site


@tf.RegisterGradient("SparseOps>VoxelOffsets")
def _voxel_offsets_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    """A point with no voxel is never merged, so its `grad` is already 0."""
    points, voxel_size, *bounds = op.inputs
    return [tf.cast(grad / voxel_size, points.dtype), None, *(None for _ in bounds)]


tf.no_gradient("SparseOps>Voxelize")
tf.no_gradient("SparseOps>FromCoords")
