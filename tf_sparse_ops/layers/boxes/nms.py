"""Non-maximum suppression as a layer."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import finely_placed
from tf_sparse_ops._ops.boxes.nms import nms
from tf_sparse_ops._ops.plumbing.checks import checked_int, checked_share
from tf_sparse_ops.layers.base import ExactLayer, Shape, serializable


@serializable
class NMS(ExactLayer):
    """`tso.nms` as a layer: boxes `[B, N, C]` and scores `[B, N]` to indices `[B, K]`.

    The call also takes `classes`. Rows are padded with -1.

    Args:
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept box is above this.
        score_threshold: Only boxes with a score above this take part.
        max_output: The most boxes to keep in a sample. K then always equals `max_output`, which
            lets `predict` join its batches. Otherwise K is the most boxes that any sample keeps.

    >>> tso.layers.NMS(0.5, max_output=20)(keras.Input((None, 7)), keras.Input((None,))).shape
    (None, 20)
    """

    def __init__(
        self,
        iou_threshold: float,
        *,
        score_threshold: float | None = None,
        max_output: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False
        self.iou_threshold = checked_share(iou_threshold, "iou_threshold")
        self.score_threshold = None if score_threshold is None else float(score_threshold)
        self.max_output = None if max_output is None else checked_int(max_output, "max_output")

    def compute_output_shape(
        self, boxes_shape: Shape, scores_shape: Shape, classes_shape: Shape | None = None
    ) -> Shape:
        return *boxes_shape[:-2], self.max_output

    def call(
        self, boxes: tf.Tensor, scores: tf.Tensor, classes: tf.Tensor | None = None
    ) -> tf.Tensor:
        kept = nms(
            finely_placed(boxes),
            scores,
            self.iou_threshold,
            classes=classes,
            score_threshold=self.score_threshold,
            max_output=self.max_output,
        )
        if self.max_output is None:
            return kept
        padding = tf.zeros(tf.concat([tf.shape(kept)[:-1], [self.max_output]], 0), tf.int64) - 1
        padded = tf.concat([kept, padding], -1)[..., : self.max_output]
        return tf.ensure_shape(padded, [*kept.shape[:-1], self.max_output])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "iou_threshold": self.iou_threshold,
            "score_threshold": self.score_threshold,
            "max_output": self.max_output,
        }
