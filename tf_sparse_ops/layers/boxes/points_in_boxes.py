"""Finding the box of each point, as a layer."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import finely_placed
from tf_sparse_ops._ops.boxes.points_in_boxes import points_in_boxes
from tf_sparse_ops.layers.base import ExactLayer, Shape, serializable


@serializable
class PointsInBoxes(ExactLayer):
    """`tso.points_in_boxes` as a layer: points `[B, P, 3]` and boxes `[B, N, 7]` to `[B, P]`.

    >>> tso.layers.PointsInBoxes()(keras.Input((1000, 3)), keras.Input((None, 7))).shape
    (None, 1000)
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False

    def compute_output_shape(self, points_shape: Shape, boxes_shape: Shape) -> Shape:
        return tuple(points_shape[:-1])

    def call(self, points: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        return points_in_boxes(points, finely_placed(boxes, points))
