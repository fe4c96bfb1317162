"""One minus the overlap of boxes, in float64."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.boxes.bbox_overlaps import bbox_overlaps, check_overlap_settings
from tf_sparse_ops._ops.boxes.box_sets import are_boxes, finely_placed
from tf_sparse_ops._ops.boxes.rotated_overlaps import rotated_overlaps
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.layers.points.masks import with_keras_mask


@serializable
class BoxOverlap(keras.losses.Loss):
    """1 - the overlap of each predicted box with the true one in the same row.

    Boxes are `[..., 5]` or `[..., 7]` as in `tso.rotated_overlaps`, or corners `[..., 4]` as in
    `tso.bbox_overlaps`. This loss computes in float64, which map coordinates need. Keras rounds the
    arguments of other losses to float32. A true box that has no size or is not finite is padding,
    and is left out of the mean.

    Args:
        mode: A mode of the overlap function for such boxes, such as `"iou"` or `"diou"`. With
            `"iou"`, boxes that do not touch get no gradient.

    >>> true, predicted = [[5e5, 54e5, 4, 2, 0]], [[5e5, 54e5 + 0.5, 4, 2, 0]]
    >>> round(float(tso.losses.BoxOverlap()(np.array(true), np.array(predicted))), 6)
    0.4
    """

    def __init__(self, mode: str = "iou", *, name: str = "box_overlap", **kwargs: Any) -> None:
        super().__init__(**{"name": name, "dtype": "float64", **kwargs})
        check_overlap_settings(mode, 0)
        self.mode = mode

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        return super().__call__(finely_placed(y_true, y_pred), y_pred, sample_weight)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        is_box = are_boxes(y_true)
        true, predicted = (tf.where(is_box[..., None], boxes, 0) for boxes in (y_true, y_pred))
        function: Any = bbox_overlaps if y_true.shape[-1] == 4 else rotated_overlaps
        losses = tf.where(is_box, 1 - function(predicted, true, self.mode, aligned=True), 0)
        return with_keras_mask(losses, is_box)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}
