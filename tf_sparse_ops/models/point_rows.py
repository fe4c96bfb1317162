"""Lets layers on grids work on single points."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import SparseGrid, new_grid, with_features
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import no_channels
from tf_sparse_ops.layers.points.masks import with_point_mask


class PointRows:
    """The points of a padded batch that have a voxel, as a grid with a site for each.

    The grid has one axis, the point's index in its sample. Batch norm on it sees no padding.
    """

    def __init__(self, voxels: SparseGrid, site: tf.Tensor) -> None:
        self._has_site = site >= 0
        self._kept = tf.where(self._has_site)
        with on_host():
            shape = tf.stack([voxels["shape"][0], -1])
        self._grid = new_grid(no_channels(self._kept, tf.float32), self._kept, shape)
        self._padded_shape = tf.shape(site, tf.int64)

    def samples(self) -> tf.Tensor:
        return self._kept[:, 0]

    def take(self, padded: tf.Tensor) -> tf.Tensor:
        """From `[B, P, ...]` to a row for each point."""
        return tf.gather_nd(padded, self._kept)

    def grid(self, features: tf.Tensor) -> SparseGrid:
        return with_features(self._grid, features)

    def padded(self, points: SparseGrid) -> tf.Tensor:
        """`[B, P, C]`, with zeros and a mask for padding."""
        features = points["features"]
        with on_host():
            shape = tf.concat([self._padded_shape, [features.shape[1]]], 0)
        padded = tf.scatter_nd(self._kept, features, shape)
        padded = tf.ensure_shape(padded, [None, None, features.shape[1]])
        return with_point_mask(padded, self._has_site)
