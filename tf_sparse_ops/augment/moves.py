"""Steps that move a whole scene about the origin, its boxes with its points."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops.augment.scenes import Scene, as_scene, uniform
from tf_sparse_ops.ops.plumbing.checks import checked_choice, checked_share
from tf_sparse_ops.ops.plumbing.tensors import TensorLike

Change = Callable[[tf.Tensor], tf.Tensor]


def turned(positions: tf.Tensor, angle: tf.Tensor) -> tf.Tensor:
    """Positions `[N, 3]`, turned about z by one angle, or by one each."""
    x, y, z = tf.unstack(positions, 3, 1)
    cos, sin = tf.cos(angle), tf.sin(angle)
    return tf.stack([cos * x - sin * y, sin * x + cos * y, z], 1)


def wrapped(yaw: tf.Tensor) -> tf.Tensor:
    """Into [-pi, pi)."""
    return yaw - 2 * math.pi * tf.floor((yaw + math.pi) / (2 * math.pi))


def _moved(scene: Scene, matrix: tf.Tensor, yaws: Change, factor: Any = 1) -> Scene:
    """Multiplies positions by a float64 matrix, and sizes by `factor`. The dtypes stay."""
    scene = as_scene(scene)
    points = scene["points"]
    scene["points"] = tf.cast(tf.cast(points, tf.float64) @ matrix, points.dtype)
    if "boxes" in scene:
        boxes = tf.cast(scene["boxes"], tf.float64)
        moved = [boxes[:, :3] @ matrix, boxes[:, 3:6] * factor, wrapped(yaws(boxes[:, 6:]))]
        scene["boxes"] = tf.cast(tf.concat(moved, 1), scene["boxes"].dtype)
    return scene


class Flip:
    """Mirrors some scenes.

    Args:
        axis: The coordinate that changes sign. With x ahead, `"y"` swaps left and right.
        probability: Of mirroring a scene.

    >>> flip = tso.augment.Flip("y", probability=1)
    >>> flip({"points": [[1, 2, 3]]}, seed=(0, 0))["points"].numpy().tolist()
    [[1.0, -2.0, 3.0]]
    """

    def __init__(self, axis: str = "y", probability: float = 0.5) -> None:
        self.axis = checked_choice(axis, "axis", ("x", "y"))
        self.probability = checked_share(probability, "probability")

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        flips = uniform(seed, []) < self.probability
        signs, mirrored_zero = ([-1.0, 1, 1], math.pi) if self.axis == "x" else ([1.0, -1, 1], 0)
        matrix = tf.where(flips, np.diag(signs), np.eye(3))
        return _moved(scene, matrix, lambda yaws: tf.where(flips, mirrored_zero - yaws, yaws))


class Turn:
    """Turns each scene about the z axis.

    Args:
        max_angle: In radians, either way. By default any direction is as likely as another.

    >>> float(tso.augment.Turn(0.5)({"points": [[1, 2, 3]]}, seed=(0, 0))["points"][0, 2])
    3.0
    """

    def __init__(self, max_angle: float = math.pi) -> None:
        if not 0 <= max_angle <= 2 * math.pi:
            raise ValueError(
                f"`max_angle` must be in radians, from 0 to 2 pi, but is {max_angle!r}."
            )
        self.max_angle = float(max_angle)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        angle = uniform(seed, [], -self.max_angle, self.max_angle)
        return _moved(scene, turned(tf.eye(3, dtype=tf.float64), angle), lambda yaws: yaws + angle)


class Scale:
    """Scales each scene by one factor from a range.

    >>> tso.augment.Scale(2, 2)({"points": [[1, 2, 3]]}, seed=(0, 0))["points"].numpy().tolist()
    [[2.0, 4.0, 6.0]]
    """

    def __init__(self, low: float = 0.95, high: float = 1.05) -> None:
        if not 0 < low <= high < math.inf:
            raise ValueError(
                f"`low` must be above 0 and at most `high`, but they are {low} and {high}."
            )
        self.low, self.high = float(low), float(high)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        factor = uniform(seed, [], self.low, self.high)
        return _moved(scene, factor * np.eye(3), tf.identity, factor)
