"""Pruning, appending, matching and adding."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.grid import are_equal, checked_sites
from tf_sparse_ops._deploy.portable.grids.keys import KeySpace
from tf_sparse_ops._ops.plumbing.tensors import guarded

_UNEQUAL = "The grids must have the same extents in `shape`, but have:"


def sparse_ops_prune(
    features: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor, keep: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    fits = tf.size(keep) == tf.shape(coords)[0]
    rows = tf.where(tf.reshape(guarded(keep, fits, "`keep` must have a flag for each site."), [-1]))
    return tf.gather(features, rows[:, 0]), tf.gather(coords, rows[:, 0]), rows[:, 0]


def sparse_ops_match(
    coords: tf.Tensor, shape: tf.Tensor, other_coords: tf.Tensor, other_shape: tf.Tensor
) -> tf.Tensor:
    agree = tf.reduce_all(((shape == other_shape) | (shape < 0) | (other_shape < 0))[1:])
    coords = guarded(checked_sites(coords, shape), agree, _UNEQUAL, shape, other_shape)
    sample, *positions = tf.unstack(coords, axis=1)
    rows = KeySpace(checked_sites(other_coords, other_shape)).rows(sample, positions)
    return tf.ensure_shape(tf.cast(rows, tf.int64), coords.shape[:1])


def sparse_ops_append_sites(
    coords: Sequence[tf.Tensor], shapes: Sequence[tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    moved, samples = [], tf.zeros([1], tf.int32)
    for sites, shape in zip(coords, shapes, strict=True):
        shape = guarded(shape, are_equal(shape[1:], shapes[0][1:]), _UNEQUAL, shapes[0], shape)
        moved.append(sites + tf.pad(tf.cast(samples, tf.int64), [[0, sites.shape[1] - 1]]))
        samples += shape[:1]
    with tf.control_dependencies([samples]):
        return tf.concat(moved, 0), tf.concat([samples, shapes[0][1:]], 0)


def sparse_ops_scatter_rows(
    values: Sequence[tf.Tensor], rows: Sequence[tf.Tensor], num_rows: tf.Tensor
) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.concat(values, 0), tf.concat(rows, 0), num_rows)
