"""Finding the sites of points."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.grid import are_equal, holds
from tf_sparse_ops._deploy.portable.grids.keys import distinct_sites
from tf_sparse_ops._deploy.portable.points.rounding import checked_unrounded
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, guarded

Found = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # `coords`, `shape` and `site`


class _Placed(NamedTuple):
    """All but `extent` are `[P, D]`, for the points of all samples."""

    scaled: tf.Tensor  # In voxels from the low corner.
    voxels: tf.Tensor  # Still floats.
    kept: tf.Tensor  # Finite and within the bounds, along each axis.
    extent: TensorLike


def checked_voxel_size(voxel_size: tf.Tensor) -> tf.Tensor:
    valid = tf.reduce_all(tf.math.is_finite(voxel_size) & (voxel_size > 0))
    return guarded(voxel_size, valid, "`voxel_size` must be positive and finite:", voxel_size)


def _place(points: tf.Tensor, voxel_size: tf.Tensor, bounds: Sequence[tf.Tensor]) -> _Placed:
    ndim = _columns(points)
    flat = _as_doubles(tf.reshape(points, [-1, ndim]))
    size = checked_voxel_size(voxel_size)
    # Grappler would turn a plain division by a constant into a product, which rounds differently.
    divide = tf.math.divide_no_nan
    if not bounds:
        scaled = divide(flat, size)
        return _Placed(scaled, tf.floor(scaled), tf.math.is_finite(flat), [-1] * ndim)
    low, high = (tf.broadcast_to(corner, [ndim]) for corner in tf.unstack(bounds[0], 2))
    cells = divide(high - low, size)
    near = tf.abs(cells - tf.round(cells)) <= 1e-6 * cells
    extent = tf.where(near, tf.round(cells), tf.math.ceil(cells))
    valid = tf.reduce_all((low < high) & (extent < 2**31))
    message = "`bounds` must have low below high, and give extents within int32:"
    extent = tf.maximum(guarded(extent, valid, message, bounds[0]), 1)
    scaled = divide(flat - low, size)
    return _Placed(
        scaled, tf.minimum(tf.floor(scaled), extent - 1), (flat >= low) & (flat < high), extent
    )


def sparse_ops_voxel_offsets(
    points: tf.Tensor, voxel_size: tf.Tensor, bounds: Sequence[tf.Tensor]
) -> tf.Tensor:
    scaled, voxels, kept, _ = _place(points, voxel_size, bounds)
    offsets = tf.minimum(scaled - tf.stop_gradient(voxels), 1) - 0.5
    offsets = tf.where(tf.reduce_all(kept, 1, keepdims=True), offsets, 0)
    return tf.ensure_shape(tf.reshape(offsets, tf.shape(points)), points.shape)


def sparse_ops_voxelize(
    points: tf.Tensor,
    voxel_size: tf.Tensor,
    bounds: Sequence[tf.Tensor],
    row_splits: Sequence[tf.Tensor],
    mask: Sequence[tf.Tensor],
    *,
    unique: bool,
    defer_warning: bool = False,
    refuse_rounded: bool = False,
) -> Found:
    del defer_warning  # This form has no warning.
    _, voxels, kept, extent = _place(points, voxel_size, bounds)
    if row_splits:
        sample = tf.ragged.row_splits_to_segment_ids(row_splits[0])
        batch = tf.size(row_splits[0]) - 1
    else:
        sample, batch = _samples(points)
    # What is clipped here is beyond int32, and refused.
    voxels = tf.cast(tf.clip_by_value(tf.where(kept, voxels, 0), -(2.0**32), 2.0**32), tf.int64)
    rows = tf.concat([sample[:, None], voxels], 1)
    shape = tf.concat([[batch], tf.cast(extent, tf.int32)], 0)
    masks = [tf.reduce_all(kept, 1), *_flat(mask, points)]
    if refuse_rounded:
        flat = tf.reshape(points, [-1, _columns(points)])
        rows = checked_unrounded(rows, flat, tf.reduce_all(masks, 0), voxel_size)
    return _find(points, rows, shape, masks, unique)


def sparse_ops_from_coords(
    points: tf.Tensor, given_shape: Sequence[tf.Tensor], mask: Sequence[tf.Tensor], *, unique: bool
) -> Found:
    rows = tf.cast(tf.reshape(points, [-1, _columns(points)]), tf.int64)
    masks = _flat(mask, points) or [tf.ones_like(rows[:, 0], tf.bool)]
    if points.shape.rank == 3:
        sample, batch = _samples(points)
        rows = tf.concat([sample[:, None], rows], 1)
    else:
        last = tf.reduce_max(tf.where(masks[0], rows[:, 0], -1))
        batch = tf.cast(tf.clip_by_value(last, -1, 2**31 - 2), tf.int32) + 1
    shape = given_shape[0] if given_shape else tf.fill([rows.shape[1]], -1)
    shape = tf.concat([tf.where(shape[:1] == -1, batch, shape[:1]), shape[1:]], 0)
    return _find(points, rows, shape, masks, unique)


def _columns(points: tf.Tensor) -> int:
    if points.shape.rank not in (2, 3) or points.shape[-1] is None:
        raise ValueError(
            "A portable model needs points of rank 2 or 3 with a known last axis, but they have "
            f"shape {points.shape}."
        )
    return points.shape[-1]


def _as_doubles(points: tf.Tensor) -> tf.Tensor:
    """Stock ops flush subnormals, which would move a tiny negative number from voxel -1 to 0."""
    bits = tf.bitcast(points, tf.int32 if points.dtype == tf.float32 else tf.int64)
    doubles = tf.cast(points, tf.float64)
    flushed = (bits < 0) & (bits != bits.dtype.min) & (doubles == 0)
    return tf.where(flushed, tf.constant(-1e-200, tf.float64), doubles)


def _samples(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each point's sample and the batch size, of one cloud or a padded batch."""
    size = tf.shape(points, tf.int64)
    batch = size[0] if points.shape.rank == 3 else tf.constant(1, tf.int64)
    sample = tf.broadcast_to(tf.range(batch)[:, None], [batch, size[-2]])
    return tf.reshape(sample, [-1]), tf.cast(batch, tf.int32)


def _flat(mask: Sequence[tf.Tensor], points: tf.Tensor) -> list[tf.Tensor]:
    message = "`mask` must be shaped like the points."
    fitting = [guarded(m, are_equal(tf.shape(m), tf.shape(points)[:-1]), message) for m in mask]
    return [tf.reshape(m, [-1]) for m in fitting]


def _find(
    points: tf.Tensor, rows: tf.Tensor, shape: tf.Tensor, masks: Sequence[tf.Tensor], unique: bool
) -> Found:
    kept = tf.where(tf.reduce_all(masks, 0))
    chosen = tf.gather(rows, kept[:, 0])
    outside = tf.boolean_mask(chosen, ~holds(shape, chosen))[:1]
    message = "Positions must be inside `shape` and within int32, but one is:"
    coords, index = distinct_sites(guarded(chosen, tf.size(outside) == 0, message, outside))
    if unique:
        message = 'With `reduce="unique"` a duplicate is an error.'
        coords = guarded(coords, tf.shape(coords)[0] == tf.size(index), message)
    site = tf.math.unsorted_segment_sum(index + 1, kept[:, 0], tf.shape(rows)[0]) - 1
    site = tf.reshape(tf.cast(site, tf.int64), tf.shape(points)[:-1])
    return coords, tf.ensure_shape(shape, rows.shape[1:]), tf.ensure_shape(site, points.shape[:-1])
