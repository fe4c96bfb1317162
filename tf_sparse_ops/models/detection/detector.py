"""A detector that stays sparse from the points to the boxes."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.grid import SparseGrid, with_features
from tf_sparse_ops._ops.plumbing.checks import checked_int, checked_share, checked_sizes
from tf_sparse_ops._ops.plumbing.tensors import guarded
from tf_sparse_ops._ops.points.voxelize import from_coords
from tf_sparse_ops.box_forms.labels import as_labels
from tf_sparse_ops.layers.base import Shape, grid_shapes, grid_spec, serializable
from tf_sparse_ops.layers.points.training_checks import require_a_point_inside
from tf_sparse_ops.losses.replicas import evened_out
from tf_sparse_ops.metrics.average_precision import packed_boxes
from tf_sparse_ops.models.blocks import Norm, resampling_block, submanifold_block
from tf_sparse_ops.models.detection.box_code import CODE_SIZE, BoxCode, Proposals
from tf_sparse_ops.models.detection.loss import detection_loss
from tf_sparse_ops.models.detection.selection import select_boxes
from tf_sparse_ops.models.head import Head
from tf_sparse_ops.models.network import (
    Network,
    checked_pair,
    checked_point_shapes,
    zero_unless_finite,
)
from tf_sparse_ops.models.unet import UNet

_VOXELS_IN_A_CELL = 4  # Along x and along y, after two halvings.
_VOXELS_IN_A_UNIT = 10  # The network predicts lengths in units, which keeps them near 1.
_FIRST_SCORE = 0.01  # Nearly every site is background, so training starts from that.


@serializable
class Detector(Network):
    """Finds objects in LiDAR sweeps, as rotated boxes with a class and a score.

    It is called on `[points, features]`: `[B, P, 3]`, padded with NaN, and `[B, P, C]`. It returns
    a dict of `boxes [B, K, 7]`, `scores [B, K]` and int32 `classes [B, K]`, best first. Rows of
    padding have class -1, and zeros for the box and the score. Boxes are float64 if the points are.
    With `training=True` the dict also has `site_proposals`, for `compute_loss`. A feature that is
    not finite counts as 0.

    Compile it with an optimizer and no loss. The labels for `fit` are a dict of `boxes [B, N, 7]`
    and integer `classes [B, N]`, padded with boxes of zeros or with class -1. The labels may also
    have `ignored [B, N]`, true for a box that is neither an object to find nor background.

    Three levels of 3-D convolutions lead to a sparse map from above, whose cells are four voxels
    wide. After a U-Net on that map, each site proposes a box. NMS then runs on each class, and each
    box that it keeps is averaged with the proposals that agree with that box.

    Args:
        classes: The number of classes.
        voxel_size: A number, or x, y and z. `(0.1, 0.1, 0.2)` suits streets, in metres.
        bounds: `(low, high)`. Points outside are dropped. Empty space costs nothing.
        channels: The widths of the three 3-D levels, finest first.
        map_channels: The widths of the U-Net's levels. Each level doubles how far a site sees.
        max_boxes: K, the most boxes to return for a sweep.
        score_threshold: Only boxes with a higher score are returned.
        iou_threshold: The threshold of NMS, which compares footprints.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.

    >>> detector = tso.models.Detector(3, (0.1, 0.1, 0.2), ([-80, -80, -3], [80, 80, 3]))
    >>> detector([keras.Input((None, 3)), keras.Input((None, 1))])["boxes"].shape
    (None, 200, 7)
    """

    settings = (
        "classes",
        "voxel_size",
        "bounds",
        "channels",
        "map_channels",
        "max_boxes",
        "score_threshold",
        "iou_threshold",
        "momentum",
        "synchronized",
    )

    def __init__(
        self,
        classes: int,
        voxel_size: Any,
        bounds: Any,
        *,
        channels: Sequence[int] = (16, 32, 32),
        map_channels: Sequence[int] = (32, 48, 64),
        max_boxes: int = 200,
        score_threshold: float = 0.1,
        iou_threshold: float = 0.1,
        momentum: float = 0.95,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        # Keras would round the points to the compute dtype.
        super().__init__(**{**kwargs, "autocast": False})
        self.classes = checked_int(classes, "classes")
        self.channels = checked_sizes(channels, "channels")
        if not isinstance(self.channels, tuple) or len(self.channels) != 3:
            raise ValueError(f"`channels` must be three widths, but is {channels!r}.")
        self.map_channels = checked_sizes(map_channels, "map_channels")
        self.max_boxes = checked_int(max_boxes, "max_boxes")
        self.score_threshold = checked_share(score_threshold, "score_threshold")
        self.iou_threshold = checked_share(iou_threshold, "iou_threshold")
        self.momentum, self.synchronized = momentum, synchronized

        norm, shared = Norm(momentum, synchronized), self.shared_settings()
        self.voxelize = layers.Voxelize(
            voxel_size, bounds=bounds, offsets=True, name="voxelize", **shared
        )
        self.voxel_size = _three_numbers(self.voxelize.voxel_size, "voxel_size")
        self._unit = _VOXELS_IN_A_UNIT * max(self.voxel_size[:2])
        if self.voxelize.bounds is None:
            raise ValueError("`bounds` must be (low, high), but is None.")
        self.bounds = [_three_numbers(corner, "bounds") for corner in self.voxelize.bounds]

        fine, middle, coarse = self.channels
        self.fine = submanifold_block(fine, 3, norm, name="fine", **shared)
        self.to_middle = resampling_block(
            layers.SparseConv, middle, norm, name="to_middle", **shared
        )
        self.middle = submanifold_block(middle, 3, norm, name="middle", **shared)
        self.to_coarse = resampling_block(
            layers.SparseConv, coarse, norm, name="to_coarse", **shared
        )
        self.coarse = submanifold_block(coarse, 3, norm, name="coarse", **shared)
        # The finest level has the most sites, so it gets the fewest convolutions.
        map_blocks = [1] + [2] * (np.size(map_channels) - 1)
        self.map_unet = UNet(
            self.map_channels,
            blocks=map_blocks,
            momentum=momentum,
            synchronized=synchronized,
            name="map_unet",
            **shared,
        )

        # Half types are too coarse for positions, so the heads keep the weights' precision.
        exact = {"dtype": self.variable_dtype, "trainable": self.trainable}
        first_logit = keras.initializers.Constant(math.log(_FIRST_SCORE / (1 - _FIRST_SCORE)))
        small = {"kernel_initializer": keras.initializers.RandomNormal(stddev=0.01), **exact}
        self.class_head = Head(
            self.classes, bias_initializer=first_logit, name="class_head", **small
        )
        self.box_head = Head(CODE_SIZE, name="box_head", **small)
        self.nms = layers.NMS(
            iou_threshold, score_threshold=score_threshold, max_output=max_boxes, name="nms"
        )

    def build_layers(self, input_shape: Sequence[Shape]) -> None:
        points, features = checked_point_shapes(input_shape, self.name)
        self._feature_channels = features[-1]
        self.voxelize.build(points, features)
        # The features are followed by three offsets and a height, and the map's by a height.
        self._encode(grid_spec(grid_shapes(features[-1] + 4, 4), self.compute_dtype), None)
        self.map_unet(grid_spec(grid_shapes(self.channels[-1] + 1, 3), self.compute_dtype))
        self.class_head.build((None, self.map_unet.filters))
        self.box_head.build((None, self.map_unet.filters))
        self.nms.built = True  # It has no weights.

    def export_signature(self) -> list[tf.TensorSpec]:
        # Voxelize refuses float32 once its step is over 1% of a voxel.
        step = np.spacing(np.float32(np.abs(self.bounds).max(0)))
        dtype = tf.float64 if np.any(step > np.multiply(self.voxel_size, 0.01)) else tf.float32
        return [
            tf.TensorSpec([None, None, 3], dtype, "points"),
            tf.TensorSpec([None, None, self._feature_channels], self.variable_dtype, "features"),
        ]

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> dict[str, Shape]:
        rows = input_shape[0][0], self.max_boxes
        return {"boxes": (*rows, 7), "scores": rows, "classes": rows}

    def compute_output_spec(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        dtypes = {"boxes": _box_dtype(inputs[0]), "scores": self.variable_dtype, "classes": "int32"}
        shapes = self.compute_output_shape([tensor.shape for tensor in inputs])
        return {key: keras.KerasTensor(shape, dtypes[key]) for key, shape in shapes.items()}

    def call(self, inputs: Any, training: bool | None = None) -> dict[str, Any]:
        proposals = self._propose(inputs, training)
        if not training:
            proposals = self._checked_finite(proposals)
        result = select_boxes(proposals, tf.shape(inputs[0], tf.int64)[0], self.nms)
        result["boxes"] = tf.cast(result["boxes"], _box_dtype(inputs[0]))
        # The loss needs only the proposals, so a training step with no metric runs no NMS.
        # Their key must sort last, since a Functional model pairs results with outputs in order.
        return {**result, "site_proposals": proposals} if training else result

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        if getattr(self, "loss", None) is not None:
            raise ValueError(f"{self.name} has a loss of its own, so compile it without `loss`.")
        proposals = y_pred.get("site_proposals")
        if proposals is None:
            proposals = self._propose(x, training=False)
            logits = require_a_point_inside(proposals.logits, x[0], None, self.bounds, self.name)
            proposals = proposals._replace(logits=logits)
        cell = _VOXELS_IN_A_CELL * max(self.voxel_size[:2])
        loss = detection_loss(
            proposals, as_labels(y, self.classes), cell, self._unit, sample_weight
        )
        loss = evened_out(tf.cast(loss, keras.config.floatx()))
        # Every replica adds the same penalties, and the replicas' gradients are summed.
        penalties = sum(tf.cast(tf.reduce_sum(extra), loss.dtype) for extra in self.losses)
        return loss + penalties / tf.distribute.get_strategy().num_replicas_in_sync

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        # Keras would take a dict for several outputs, and give a metric only one entry at a time.
        labels = as_labels(y, self.classes)
        true = packed_boxes(labels.boxes, labels.classes, labels.ignored)
        predicted = packed_boxes(y_pred["boxes"], y_pred["classes"], y_pred["scores"])
        return super().compute_metrics(x, true, predicted, sample_weight)

    def _checked_finite(self, proposals: Proposals) -> Proposals:
        """NMS would pass over the others, and the result would look like an empty street."""
        numbers = tf.concat([tf.cast(proposals.logits, tf.float64), proposals.code.columns()], 1)
        message = (
            f"{self.name} computed values that are not finite. Its weights have diverged, or the "
            f"features are too large for {self.compute_dtype} and need scaling."
        )
        logits = guarded(proposals.logits, tf.reduce_all(tf.math.is_finite(numbers)), message)
        return proposals._replace(logits=logits)

    def _encode(self, grid: Any, training: bool | None) -> SparseGrid:
        for block in (self.fine, self.to_middle, self.middle, self.to_coarse, self.coarse):
            grid = block(grid, training=training)
        return grid

    def _propose(self, inputs: Any, training: bool | None) -> Proposals:
        points, features = checked_pair(inputs, self.name)
        features = zero_unless_finite(features, self.variable_dtype)
        voxels, _ = self.voxelize(points, features, training=training)
        # Convolutions cannot tell how high a site is, so its height becomes a feature.
        low, high = np.array(self.bounds)
        levels = tf.cast(voxels["coords"][:, 3:], tf.float32) + 0.5
        heights = (levels * self.voxel_size[2] - (high[2] - low[2]) / 2) / self._unit
        grid = self._encode(_with_more_features(voxels, heights), training)

        # The map has a site for each column, with the largest of the features in that column.
        shape = grid["shape"][:3]
        top_view, _ = from_coords(
            grid["coords"][:, :3], grid["features"], shape=shape, reduce="max"
        )
        cells = voxels["coords"][:, :3] // [1, _VOXELS_IN_A_CELL, _VOXELS_IN_A_CELL]
        mean_heights = from_coords(cells, heights, shape=shape)[0]["features"]
        top_view = self.map_unet(_with_more_features(top_view, mean_heights), training=training)

        # A site predicts a centre as a step from the middle of its own column of points.
        cell = _VOXELS_IN_A_CELL * np.array(self.voxel_size[:2])
        place = (tf.cast(top_view["coords"][:, 1:], tf.float64) + 0.5) * cell + low[:2]
        z = tf.cast(mean_heights, tf.float64) * self._unit + (low[2] + high[2]) / 2
        code = BoxCode.of_columns(tf.cast(self.box_head(top_view["features"]), tf.float64))
        code = code._replace(
            centre=tf.concat([place, z], 1) + code.centre * self._unit,
            log_size=code.log_size + math.log(self._unit),
        )
        logits = self.class_head(top_view["features"])
        return Proposals(top_view["coords"][:, 0], place, logits, code)


def _with_more_features(grid: SparseGrid, more: tf.Tensor) -> SparseGrid:
    features = grid["features"]
    return with_features(grid, tf.concat([features, tf.cast(more, features.dtype)], 1))


def _three_numbers(value: Any, name: str) -> list[float]:
    if np.size(value) not in (1, 3):
        raise ValueError(f"`{name}` must be for the three axes x, y and z, but has {value}.")
    return np.broadcast_to(value, 3).tolist()


def _box_dtype(points: Any) -> str:
    return "float64" if tf.as_dtype(points.dtype) == tf.float64 else "float32"
