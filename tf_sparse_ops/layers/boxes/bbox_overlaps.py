"""Box overlaps as a layer."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.boxes.bbox_overlaps import bbox_overlaps, check_overlap_settings
from tf_sparse_ops._ops.boxes.box_sets import finely_placed
from tf_sparse_ops.layers.base import ExactLayer, Shape, serializable


@serializable
class BboxOverlaps(ExactLayer):
    """`tso.bbox_overlaps` as a layer: `[..., N, 4]` and `[..., M, 4]` to `[..., N, M]`.

    Args:
        mode: `"iou"`, `"iof"`, `"giou"`, `"diou"` or `"ciou"`.
        aligned: Pair each box only with the other set's box in the same row, which gives
            `[..., N]`.
        offset: 0 or 1, added to every width and height.

    >>> tso.layers.BboxOverlaps("giou")(keras.Input((100, 4)), keras.Input((None, 4))).shape
    (None, 100, None)
    """

    def __init__(
        self, mode: str = "iou", aligned: bool = False, offset: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_overlap_settings(mode, offset)
        self.mode, self.aligned, self.offset = mode, bool(aligned), int(offset)

    def compute_output_shape(self, boxes1_shape: Shape, boxes2_shape: Shape) -> Shape:
        return self._traced_shapes(boxes1_shape, boxes2_shape)

    def call(self, boxes1: tf.Tensor, boxes2: tf.Tensor) -> tf.Tensor:
        boxes1 = finely_placed(boxes1, boxes2)
        return bbox_overlaps(boxes1, boxes2, self.mode, self.aligned, self.offset)

    def get_config(self) -> dict[str, Any]:
        settings = {"mode": self.mode, "aligned": self.aligned, "offset": self.offset}
        return {**super().get_config(), **settings}
