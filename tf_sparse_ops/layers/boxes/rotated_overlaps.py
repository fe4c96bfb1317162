"""The overlaps of rotated boxes as a layer."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import finely_placed
from tf_sparse_ops._ops.boxes.rotated_overlaps import ROTATED_MODES, rotated_overlaps
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops.layers.base import ExactLayer, Shape, serializable


@serializable
class RotatedOverlaps(ExactLayer):
    """`tso.rotated_overlaps` as a layer: N and M boxes of 5 or 7 numbers to `[..., N, M]`.

    Args:
        mode: `"iou"`, `"iof"` or `"diou"`.
        aligned: Pair each box only with the other set's box in the same row, which gives
            `[..., N]`.

    >>> tso.layers.RotatedOverlaps()(keras.Input((100, 7)), keras.Input((None, 7))).shape
    (None, 100, None)
    """

    def __init__(self, mode: str = "iou", aligned: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mode = checked_choice(mode, "mode", ROTATED_MODES)
        self.aligned = bool(aligned)

    def compute_output_shape(self, boxes1_shape: Shape, boxes2_shape: Shape) -> Shape:
        return self._traced_shapes(boxes1_shape, boxes2_shape)

    def call(self, boxes1: tf.Tensor, boxes2: tf.Tensor) -> tf.Tensor:
        return rotated_overlaps(finely_placed(boxes1, boxes2), boxes2, self.mode, self.aligned)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode, "aligned": self.aligned}
