"""The model that `tso train` makes: from a survey's points and fields to class scores."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.grid import SparseGrid
from tf_sparse_ops._ops.grids.pool import avg_pool, max_pool
from tf_sparse_ops._ops.plumbing.checks import Sizes
from tf_sparse_ops._ops.points.cloud import as_positions
from tf_sparse_ops._ops.points.features import to_points
from tf_sparse_ops._ops.points.voxelize import voxelize
from tf_sparse_ops.layers.base import Shape, grid_shapes, grid_spec, serializable
from tf_sparse_ops.models.blocks import Norm, Stack, linear_block
from tf_sparse_ops.models.network import Network, checked_pair, checked_point_shapes
from tf_sparse_ops.models.point_rows import PointRows
from tf_sparse_ops.models.unet import UNet

# Saved weights depend on these. They count voxels.
_COLUMN_SIDES = (1, 3, 9)  # A point's height is measured over 3 x 3 columns of each side.
_HEIGHT_SCALES = (1.0, 8.0)
_HEAD_CHANNELS = 32


@serializable
class Segmenter(Network):
    """From `[points, features]`, `[B, P, 3]` and `[B, P, F]`, to logits `[B, P, classes]`.

    It is a U-Net for scans whose z is up. Each point also gets its height above the lowest points
    around it. The last few layers work on single points, so that one voxel can hold both ground and
    grass. Padding is NaN, and gets zeros. An export takes float64 points.

    Args:
        classes: The class that each logit stands for, such as `[2, 5, 6]`.
        voxel_size: A number, or x, y and z.
        fields: For each feature, its name in a file, and its mean and standard deviation. The model
            takes the values as they are in the file. A value that is not finite counts as the mean.
        relative: Groups of fields that have no fixed scale, such as
            `[["intensity"], ["red", "green", "blue"]]`. A value v counts as `(v - m) / (v + m)`,
            where m is its group's mean over the 3 x 3 columns around the point, each 9 voxels wide.
            So a sensor's gain cancels. The values must not be negative.
        in_metres: The model takes positions in metres, so the `tso` commands convert each file's
            positions to metres.
        channels: As in `UNet`.
        blocks: As in `UNet`.
        momentum: The momentum of batch norm's moving statistics.

    >>> model = tso.models.Segmenter([2, 5, 6], 0.4, [("intensity", 900, 300)])
    >>> model([keras.Input((None, 3), dtype="float64"), keras.Input((None, 1))]).shape
    (None, None, 3)
    """

    settings = (
        "classes",
        "voxel_size",
        "fields",
        "relative",
        "in_metres",
        "channels",
        "blocks",
        "momentum",
    )

    def __init__(
        self,
        classes: Sequence[int],
        voxel_size: Any,
        fields: Sequence[tuple[str, float, float]] = (),
        *,
        relative: Sequence[Sequence[str]] = (),
        in_metres: bool = False,
        channels: Sequence[int] = (16, 32, 48, 64),
        blocks: Sizes = 1,
        momentum: float = 0.98,
        **kwargs: Any,
    ) -> None:
        # Keras would round the points to the compute dtype.
        super().__init__(**{**kwargs, "autocast": False})
        self.classes = tuple(int(code) for code in classes)
        self.fields = tuple((name, float(mean), float(spread)) for name, mean, spread in fields)
        if not self.classes or not all(spread > 0 for _, _, spread in self.fields):
            raise ValueError(
                "`classes` must not be empty, and each field's deviation must be above 0, but they "
                f"are {classes} and {fields}."
            )
        self.relative, self.in_metres = tuple(map(tuple, relative)), bool(in_metres)
        names = self.relative_names
        if len(set(names) & set(self.field_names)) != len(names) or () in self.relative:
            raise ValueError(
                f"`relative` must be lists of names from {self.field_names}, each at most once, "
                f"but is {relative!r}."
            )
        shared, norm = self.shared_settings(), Norm(momentum, synchronized=False)
        self.voxelize = layers.Voxelize(voxel_size, offsets=True, name="voxelize", **shared)
        self.unet = UNet(channels, blocks=blocks, momentum=momentum, name="unet", **shared)
        hidden = [linear_block(_HEAD_CHANNELS, norm, "relu", **shared) for _ in range(2)]
        self.head = Stack(
            [*hidden, layers.Linear(len(self.classes), **shared)], name="head", **shared
        )
        self.voxel_size, self.momentum = self.voxelize.voxel_size, momentum
        self.channels, self.blocks = self.unet.channels, self.unet.blocks

    @property
    def field_names(self) -> list[str]:
        return [name for name, _, _ in self.fields]

    @property
    def relative_names(self) -> list[str]:
        return [name for group in self.relative for name in group]

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        voxels, site, own = self.context_of(inputs, training)
        rows = PointRows(voxels, site)
        both = self.head_inputs(voxels, rows.take(site), rows.take(own))
        return rows.padded(self.head(rows.grid(both), training=training))

    def context_of(
        self, inputs: Any, training: bool | None
    ) -> tuple[SparseGrid, tf.Tensor, tf.Tensor]:
        """The U-Net's output, and each point's site and own features."""
        points, features = checked_pair(inputs, self.name)
        points = tf.cast(as_positions(points), tf.float64)
        own = [self._rescaled(points, features), self._heights(points)]
        own = tf.concat([tf.cast(part, self.variable_dtype) for part in own], -1)
        voxels, site = self.voxelize(points, own)
        return self.unet(voxels, training=training), site, own

    @staticmethod
    def head_inputs(voxels: SparseGrid, site: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        """For any rows of what `context_of` gives."""
        context = to_points(voxels, site)
        return tf.concat([context, tf.cast(own, context.dtype)], 1)

    def _rescaled(self, points: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        means, spreads = np.reshape([field[1:] for field in self.fields], (-1, 2)).T
        given = tf.cast(features, self.variable_dtype)
        values = (given - means) * (1 / spreads)
        if self.relative:
            columns = [values[..., index : index + 1] for index in range(len(self.fields))]
            for group in self.relative:
                indices = [self.field_names.index(name) for name in group]
                own = [given[..., index : index + 1] for index in indices]
                mean = self._mean_nearby(points, own)
                for index, column in zip(indices, own, strict=True):
                    columns[index] = (column - mean) / (tf.abs(column) + mean)
            values = tf.concat(columns, -1)
        return tf.where(tf.math.is_finite(values), values, 0)

    def _mean_nearby(self, points: tf.Tensor, columns: Sequence[tf.Tensor]) -> tf.Tensor:
        """Of the columns' magnitudes, at the points that have a value in all of them."""
        brightness = sum(map(tf.abs, columns[1:]), tf.abs(columns[0])) / len(columns)
        has_value = tf.math.is_finite(brightness)
        terms = [tf.where(has_value, brightness, 0), tf.cast(has_value, brightness.dtype)]
        side = _COLUMN_SIDES[-1] * np.broadcast_to(self.voxel_size, 3)[:2]
        has_height = tf.math.is_finite(points[..., 2])
        sums, site = voxelize(
            points[..., :2], tf.concat(terms, -1), side, mask=has_height, reduce="sum"
        )
        nearby = to_points(avg_pool(sums, 3, strides=1, padding="same", target=sums), site)
        return nearby[..., :1] / nearby[..., 1:]

    def _heights(self, points: tf.Tensor) -> tf.Tensor:
        """Each is squeezed into [0, 1), once for small heights and once for large ones."""
        sizes, depth = np.broadcast_to(self.voxel_size, 3), -points[..., 2:]
        has_height, heights = tf.math.is_finite(depth[..., 0]), []
        for side in _COLUMN_SIDES:
            columns, site = voxelize(
                points[..., :2], depth, side * sizes[:2], mask=has_height, reduce="max"
            )
            deepest = max_pool(columns, 3, strides=1, padding="same", target=columns)
            heights.append(tf.cast(to_points(deepest, site) - depth, self.variable_dtype))
        # A logarithm's last bit could depend on a point's place in the tensor. A quotient's cannot.
        above = tf.concat(heights, -1)
        return tf.concat([above / (above + scale * sizes[2]) for scale in _HEIGHT_SCALES], -1)

    def build_layers(self, input_shape: Sequence[Shape]) -> None:
        points, features = checked_point_shapes(input_shape, self.name)
        if features[-1] != len(self.fields):
            raise ValueError(
                f"{self.name} takes the features {self.field_names}, but got shape {features}."
            )
        own = len(self.fields) + len(_COLUMN_SIDES) * len(_HEIGHT_SCALES)
        self.voxelize.build(points, (None, None, own))
        self.unet(grid_spec(grid_shapes(own + 3, 4), self.compute_dtype))
        self.head(grid_spec(grid_shapes(self.channels[0] + own, 2), self.compute_dtype))

    def export_signature(self) -> list[tf.TensorSpec]:
        return [
            tf.TensorSpec([None, None, 3], tf.float64, "points"),
            tf.TensorSpec([None, None, len(self.fields)], self.variable_dtype, "features"),
        ]

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:2], len(self.classes))

    def compute_output_spec(self, inputs: Any, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return self.output_spec(self.compute_output_shape([part.shape for part in inputs]))
