"""SPVCNN (Tang and others, 2020): MinkUNet, with a branch that keeps a row for every point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.grid import SparseGrid, sites_of, with_features
from tf_sparse_ops._ops.plumbing.checks import checked_share
from tf_sparse_ops._ops.points.cloud import as_positions
from tf_sparse_ops._ops.points.features import reduce_points
from tf_sparse_ops._ops.points.interpolate import find_corners
from tf_sparse_ops._ops.points.lookup import rows_of
from tf_sparse_ops.layers.base import Shape, dropout_layer, grid_shapes, grid_spec, serializable
from tf_sparse_ops.models.blocks import linear_block
from tf_sparse_ops.models.network import (
    Levels,
    checked_pair,
    checked_point_shapes,
    level_specs,
    zero_unless_finite,
)
from tf_sparse_ops.models.point_rows import PointRows
from tf_sparse_ops.models.published.mink_parts import MinkNetwork

_TORCHSPARSE_EPSILON = 1e-8  # It adds this to the sum that it divides a point's weights by.


class _Points(PointRows):
    """The points, and the ways between them and each level's voxels.

    A `stride` is the side of a level's voxel, in those of the finest level.
    """

    def __init__(
        self, points: tf.Tensor, voxels: SparseGrid, site: tf.Tensor, voxel_size: Any
    ) -> None:
        super().__init__(voxels, site)
        self._voxel_size = voxel_size
        self._positions = self.take(as_positions(points))
        self._cells = tf.gather(voxels["coords"], self.take(site))

    def from_voxels(self, voxels: SparseGrid, stride: int) -> SparseGrid:
        """Interpolates between the voxels around each point."""
        corners = find_corners(
            sites_of(voxels),
            self._positions,
            np.multiply(self._voxel_size, stride),
            samples=self.samples(),
            anchor="corner",
            normalize=True,
            epsilon=_TORCHSPARSE_EPSILON,
        )
        return self.grid(corners.blend(voxels["features"]))

    def to_voxels(self, points: SparseGrid, target: SparseGrid, stride: int) -> SparseGrid:
        """Takes the mean of the points in each of the target's voxels."""
        site = rows_of(sites_of(target), self._cells // [1, stride, stride, stride])
        means = reduce_points(points["features"], site, target["coords"], "mean")
        return with_features(target, means)


@serializable
class SPVCNN(MinkNetwork):
    """From `[points, features]`, `[B, P, 3]` padded with NaN and `[B, P, C]`, to `[B, P, classes]`.

    Beside the voxels of `MinkUNet`, every point keeps features of its own, so two points in one
    voxel can get different logits. Padding gets zeros. A feature that is not finite counts as 0.

    It loads the weights of SPVNAS's `SPVCNN`, with `load_state_dict(model, state, "torchsparse")`.
    `return_levels=True` and `encoder_layers()` are as in `MinkUNet`. An export takes float32
    points. For map coordinates, give `export` an `input_signature` with float64.

    Args:
        classes: The number of classes, each of which gets a logit.
        voxel_size: A number, or x, y and z. The original calls it `vres`.
        width: Multiplies every number of channels. The original calls it `cr`.
        dropout: The dropout rate on the voxels that enter `up1` and `up3`.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.

    >>> spvcnn = tso.models.SPVCNN(19, 0.05, width=0.25)
    >>> spvcnn([keras.Input((None, 3)), keras.Input((None, 4))]).shape
    (None, None, 19)
    """

    settings = ("classes", "voxel_size", "width", "dropout", "momentum", "synchronized")

    def __init__(
        self,
        classes: int,
        voxel_size: Any,
        *,
        width: float = 1.0,
        dropout: float = 0.3,
        momentum: float = 0.9,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        # Keras would round the points to the compute dtype.
        super().__init__(classes, width, momentum, synchronized, **{**kwargs, "autocast": False})
        shared, widths = self.shared_settings(), self._widths
        self.voxelize = layers.Voxelize(voxel_size, name="voxelize", **shared)
        self.voxel_size, self.dropout = self.voxelize.voxel_size, checked_share(dropout, "dropout")
        self.drop = layers.Pointwise(dropout_layer(dropout, **shared), name="drop", **shared)
        self.add = layers.Add(name="add", **shared)
        self.transform0 = linear_block(
            widths.stage4, self._norm, "relu", name="transform0", **shared
        )
        self.transform1 = linear_block(widths.up2, self._norm, "relu", name="transform1", **shared)
        self.transform2 = linear_block(widths.up4, self._norm, "relu", name="transform2", **shared)

    def call(self, inputs: Any, training: bool | None = None, return_levels: bool = False) -> Any:
        positions, features = checked_pair(inputs, self.name)
        voxels, site = self.voxelize(positions, zero_unless_finite(features, self.variable_dtype))
        points = _Points(positions, voxels, site, self.voxel_size)
        logits, levels = self._run(voxels, points, training)
        return (points.padded(logits), levels) if return_levels else points.padded(logits)

    def _run(self, voxels: Any, points: Any, training: bool | None) -> tuple[SparseGrid, Levels]:
        x0 = self.stem(voxels, training=training)
        z0 = points.from_voxels(x0, 1)

        x1 = self.stage1(points.to_voxels(z0, x0, 1), training=training)
        x2 = self.stage2(x1, training=training)
        x3 = self.stage3(x2, training=training)
        x4 = self.stage4(x3, training=training)
        z1 = self.add([points.from_voxels(x4, 16), self.transform0(z0, training=training)])

        y0 = self.drop(points.to_voxels(z1, x4, 16), training=training)
        y1 = self.up1(y0, x3, training=training)
        y2 = self.up2(y1, x2, training=training)
        z2 = self.add([points.from_voxels(y2, 4), self.transform1(z1, training=training)])

        y3 = self.drop(points.to_voxels(z2, y2, 4), training=training)
        y3 = self.up3(y3, x1, training=training)
        y4 = self.up4(y3, x0, training=training)
        z3 = self.add([points.from_voxels(y4, 1), self.transform2(z2, training=training)])
        return self.classifier(z3), self.named_levels(x0, x1, x2, x3, x4, y1, y2, y3, y4)

    def build_layers(self, input_shape: Sequence[Shape]) -> None:
        points, features = checked_point_shapes(input_shape, self.name)
        self._feature_channels = features[-1]
        self.voxelize.build(points, features)
        voxels = grid_spec(grid_shapes(features[-1], 4), self.compute_dtype)
        self._run(voxels, _SymbolicPoints(), None)

    def export_signature(self) -> list[tf.TensorSpec]:
        return [
            tf.TensorSpec([None, None, 3], tf.float32, "points"),
            tf.TensorSpec([None, None, self._feature_channels], self.variable_dtype, "features"),
        ]

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:2], self.classes)

    def compute_output_spec(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        logits = self.output_spec(self.compute_output_shape([part.shape for part in inputs]))
        return (logits, level_specs(self, 4)) if kwargs.get("return_levels") else logits


class _SymbolicPoints:
    """Stands in for `_Points` in the symbolic call that builds the layers."""

    def from_voxels(self, voxels: Any, stride: int) -> Any:
        features = voxels["features"]
        return grid_spec(grid_shapes(features.shape[1], 2), features.dtype)

    def to_voxels(self, points: Any, target: Any, stride: int) -> Any:
        return with_features(target, points["features"])
