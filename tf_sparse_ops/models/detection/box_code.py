"""The numbers that a site predicts for the box around it."""

import math
from typing import NamedTuple

import tensorflow as tf

CODE_SIZE = 10


class BoxCode(NamedTuple):
    """A box in a form that can be learned and averaged, since nothing in it jumps as a box turns.

    Yaw is given twice. Points show a box's axis clearly but often not which end is its front, and a
    network that averaged the two ends' directions would lose the axis too.
    """

    centre: tf.Tensor  # [..., 3]
    log_size: tf.Tensor  # [..., 3]
    axis: tf.Tensor  # [..., 2]: the cosine and sine of twice the yaw, the same for either end.
    heading: tf.Tensor  # [..., 2]: those of the yaw itself, which only choose the end.

    @classmethod
    def of_boxes(cls, boxes: tf.Tensor) -> "BoxCode":
        yaw = boxes[..., 6:]
        axis = tf.concat([tf.cos(2 * yaw), tf.sin(2 * yaw)], -1)
        heading = tf.concat([tf.cos(yaw), tf.sin(yaw)], -1)
        return cls(boxes[..., :3], tf.math.log(boxes[..., 3:6]), axis, heading)

    @classmethod
    def of_columns(cls, columns: tf.Tensor) -> "BoxCode":
        """From `[..., CODE_SIZE]`."""
        return cls(columns[..., :3], columns[..., 3:6], columns[..., 6:8], columns[..., 8:])

    def columns(self) -> tf.Tensor:
        return tf.concat(list(self), -1)

    def boxes(self) -> tf.Tensor:
        """`[..., 7]`, with yaw from -pi to pi."""
        yaw = tf.atan2(self.axis[..., 1:], self.axis[..., :1]) / 2
        forward = tf.cos(yaw) * self.heading[..., :1] + tf.sin(yaw) * self.heading[..., 1:]
        turned = tf.where(yaw > 0, yaw - math.pi, yaw + math.pi)
        return tf.concat(
            [self.centre, tf.exp(self.log_size), tf.where(forward < 0, turned, yaw)], -1
        )


class Proposals(NamedTuple):
    """What each of the N sites of a batch's map says."""

    sample: tf.Tensor  # [N], int64, rising.
    place: tf.Tensor  # [N, 2]: the site's own x and y.
    logits: tf.Tensor  # [N, classes]
    code: BoxCode  # In the points' own frame and units. Like `place`, it is float64.
