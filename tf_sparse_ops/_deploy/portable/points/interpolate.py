"""Finding sites at and around points, and blending their rows."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.grid import checked_sites
from tf_sparse_ops._deploy.portable.grids.keys import KeySpace
from tf_sparse_ops._deploy.portable.points.features import rows_or_zeros
from tf_sparse_ops._deploy.portable.points.rounding import checked_unrounded
from tf_sparse_ops._deploy.portable.points.voxelize import checked_voxel_size
from tf_sparse_ops._ops.grids.grid import ndim_of
from tf_sparse_ops._ops.plumbing.tensors import guarded, real_of
from tf_sparse_ops._ops.points.interpolate import corner_steps, corner_weights, in_voxels


def sparse_ops_lookup(
    positions: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor, *, sites_are_checked: bool = False
) -> tf.Tensor:
    del sites_are_checked
    sample, *axes = tf.unstack(positions, 1 + ndim_of(coords), -1)
    # The search takes no negative sample, and subtracts from positions. No grid holds these ends.
    beyond = 2**40
    sample = tf.where(sample >= 0, tf.minimum(sample, beyond), beyond)
    axes = [tf.clip_by_value(axis, -beyond, beyond) for axis in axes]
    rows = KeySpace(checked_sites(coords, shape)).rows(sample, axes)
    return tf.ensure_shape(tf.cast(rows, tf.int64), positions.shape[:-1])


def sparse_ops_corners(
    points: tf.Tensor,
    voxel_size: tf.Tensor,
    coords: tf.Tensor,
    shape: tf.Tensor,
    bounds: Sequence[tf.Tensor],
    samples: Sequence[tf.Tensor],
    *,
    anchor: str,
    normalize: bool,
    epsilon: float,
    sites_are_checked: bool = False,
    refuse_rounded: bool = False,
) -> tuple[tf.Tensor, tf.Tensor]:
    del sites_are_checked
    if samples:
        sample = samples[0][:, None]
    else:
        is_padded = points.shape.rank == 3
        batch = tf.shape(points)[0] if is_padded else tf.constant(1)
        message = "`points` must have the grid's samples, but the two have:"
        sample = tf.cast(
            tf.range(guarded(batch, batch == shape[0], message, batch, shape[0])), tf.int64
        )
        sample = sample[:, None, None] if is_padded else sample[:, None]
    scaled, is_near = in_voxels(points, checked_voxel_size(voxel_size), bounds, anchor)
    ndim = ndim_of(coords)
    if refuse_rounded:
        flat = tf.reshape(points, [-1, ndim])
        scaled = checked_unrounded(scaled, flat, tf.reshape(is_near, [-1]), voxel_size)
    cells = tf.unstack(tf.cast(tf.floor(scaled), tf.int64), ndim, -1)
    axes = [
        cell[..., None] + steps for cell, steps in zip(cells, corner_steps(ndim).T, strict=True)
    ]
    rows = KeySpace(checked_sites(coords, shape)).rows(sample, axes)
    rows = tf.ensure_shape(tf.where(is_near, rows, -1), [*points.shape[:-1], 2**ndim])
    return tf.cast(rows, tf.int64), corner_weights(scaled, rows, normalize, epsilon)


def sparse_ops_blend_rows(features: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    real = real_of(features.dtype)
    values, shares = tf.cast(features, real), tf.cast(weights, real)
    total = 0
    for row, share in zip(tf.unstack(rows, axis=-1), tf.unstack(shares, axis=-1), strict=True):
        total += tf.math.multiply_no_nan(rows_or_zeros(values, row), share[..., None])
    return tf.cast(total, features.dtype)
