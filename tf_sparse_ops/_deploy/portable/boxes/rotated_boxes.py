"""Rotated boxes field by field, in float64, as in cc/core/boxes/rotated_arithmetic.h."""

from typing import NamedTuple

import tensorflow as tf


class RotatedBoxes(NamedTuple):
    """A box with a number that is not finite is all zeros here, apart from `is_finite`."""

    x: tf.Tensor
    y: tf.Tensor
    z: tf.Tensor
    half_x: tf.Tensor
    half_y: tf.Tensor
    half_z: tf.Tensor
    yaw: tf.Tensor
    is_finite: tf.Tensor

    @property
    def area(self) -> tf.Tensor:
        return self.half_x * self.half_y * 4

    def reach(self, yaw: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """How far they reach from their centres along x and y, when turned by `yaw`."""
        cos, sin = tf.abs(tf.cos(yaw)), tf.abs(tf.sin(yaw))
        return cos * self.half_x + sin * self.half_y, sin * self.half_x + cos * self.half_y

    def in_own_frame(self, x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A position as seen from each box: how far ahead of its centre, and how far left."""
        east, north = x - self.x, y - self.y
        cos, sin = tf.cos(self.yaw), tf.sin(self.yaw)
        return east * cos + north * sin, north * cos - east * sin


def columns_of(boxes: tf.Tensor, name: str, allowed: tuple[int, ...]) -> int:
    if not boxes.shape.rank or boxes.shape[-1] not in allowed:
        raise ValueError(
            f"A portable model needs `{name}` with a known last axis, one of {allowed}, but it has "
            f"shape {boxes.shape}."
        )
    return boxes.shape[-1]


def rotated_boxes(boxes: tf.Tensor, only_footprints: bool = False) -> RotatedBoxes:
    """From `[..., 5]` or `[..., 7]`. A footprint gets z = 0 and dz = 1."""
    columns = columns_of(boxes, "boxes", (5, 7))
    is_finite = tf.reduce_all(tf.math.is_finite(boxes), -1)
    numbers = tf.unstack(tf.where(is_finite[..., None], tf.cast(boxes, tf.float64), 0), columns, -1)
    x, y, dx, dy, yaw = (numbers[c] for c in (0, 1, columns // 2, columns // 2 + 1, -1))
    if columns == 7 and not only_footprints:
        z, dz = numbers[2], numbers[5]
    else:
        z, dz = tf.zeros_like(x), tf.ones_like(x)
    half_x, half_y, half_z = (tf.nn.relu(size) / 2 for size in (dx, dy, dz))
    return RotatedBoxes(x, y, z, half_x, half_y, half_z, yaw, is_finite)


def may_overlap(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Whether the circles around two footprints meet. It is far quicker to find than an IoU."""
    a, b = (rotated_boxes(boxes, only_footprints=True) for boxes in (first, second))
    radii = tf.sqrt(a.half_x**2 + a.half_y**2) + tf.sqrt(b.half_x**2 + b.half_y**2)
    return tf.square(a.x - b.x) + tf.square(a.y - b.y) <= tf.square(radii)
