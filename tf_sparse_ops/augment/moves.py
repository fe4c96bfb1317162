"""Steps that move a whole scene about its sensor, with its boxes and its vectors."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_choice, checked_share
from tf_sparse_ops._ops.plumbing.tensors import TensorLike
from tf_sparse_ops.augment.draws import seed_for, uniform
from tf_sparse_ops.augment.entries import (
    Entries,
    Kind,
    changed,
    checked_entries,
    kinds_of,
    refuse_unknown_vectors,
)
from tf_sparse_ops.augment.geometry import sensor_of, turned, wrapped
from tf_sparse_ops.augment.scenes import Scene, as_scene

Change = Callable[[tf.Tensor], tf.Tensor]


def _moved(
    scene: Scene, stated: Mapping[str, Kind], turn: Change, yaws: Change, factor: Any = 1
) -> Scene:
    """`turn` turns or mirrors float64 vectors, and `factor` multiplies lengths. The dtypes stay."""
    scene = as_scene(scene)
    kinds = kinds_of(scene, stated)
    refuse_unknown_vectors(scene, kinds)
    sensor = sensor_of(scene, kinds)
    changes: dict[str, Change] = {
        "directions": turn,
        "normals": turn,
        "vectors": lambda vectors: turn(vectors) * factor,
        "positions": lambda positions: sensor + turn(positions - sensor) * factor,
    }
    for name, kind in kinds.items():
        if kind.quantity != "values":
            scene[name] = changed(scene[name], name, changes[kind.quantity])
    if "boxes" in scene:
        centres, sizes, headings = tf.split(tf.cast(scene["boxes"], tf.float64), [3, 3, 1], 1)
        moved = [changes["positions"](centres), sizes * factor, wrapped(yaws(headings))]
        scene["boxes"] = tf.cast(tf.concat(moved, 1), scene["boxes"].dtype)
    return scene


class Flip:
    """Mirrors some scenes.

    Args:
        axis: The coordinate that changes sign. With x ahead, `"y"` swaps left and right.
        probability: The probability of mirroring a scene.
        entries: The kinds of the scene's [other entries](detection.md#other-entries).

    >>> flip = tso.augment.Flip("y", probability=1)
    >>> flip({"points": [[1, 2, 3]]}, seed=(0, 0))["points"].numpy().tolist()
    [[1.0, -2.0, 3.0]]
    """

    def __init__(
        self, axis: str = "y", probability: float = 0.5, *, entries: Entries | None = None
    ) -> None:
        self.axis = checked_choice(axis, "axis", ("x", "y"))
        self.probability = checked_share(probability, "probability")
        self._stated = checked_entries(entries)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        flips = uniform(seed_for(f"flip {self.axis}", seed), []) < self.probability
        mirror, mirrored_zero = ([-1.0, 1, 1], math.pi) if self.axis == "x" else ([1.0, -1, 1], 0)
        signs = tf.where(flips, np.array(mirror), np.ones(3))
        return _moved(
            scene,
            self._stated,
            lambda vectors: vectors * signs,
            lambda yaws: tf.where(flips, mirrored_zero - yaws, yaws),
        )


class Turn:
    """Turns each scene about the upright axis through its sensor.

    Args:
        max_angle: The largest turn in either direction, in radians. By default any direction is as
            likely as another.
        entries: The kinds of the scene's [other entries](detection.md#other-entries).

    >>> float(tso.augment.Turn(0.5)({"points": [[1, 2, 3]]}, seed=(0, 0))["points"][0, 2])
    3.0
    """

    def __init__(self, max_angle: float = math.pi, *, entries: Entries | None = None) -> None:
        if not 0 <= max_angle <= 2 * math.pi:
            raise ValueError(
                f"`max_angle` must be in radians, from 0 to 2 pi, but is {max_angle!r}."
            )
        self.max_angle = float(max_angle)
        self._stated = checked_entries(entries)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        angle = uniform(seed_for("turn", seed), [], -self.max_angle, self.max_angle)
        return _moved(scene, self._stated, partial(turned, angle=angle), lambda yaws: yaws + angle)


class Scale:
    """Scales each scene about its sensor, by one factor from a range.

    Args:
        low: The smallest factor.
        high: The largest factor.
        entries: The kinds of the scene's [other entries](detection.md#other-entries).

    >>> tso.augment.Scale(2, 2)({"points": [[1, 2, 3]]}, seed=(0, 0))["points"].numpy().tolist()
    [[2.0, 4.0, 6.0]]
    """

    def __init__(
        self, low: float = 0.95, high: float = 1.05, *, entries: Entries | None = None
    ) -> None:
        if not 0 < low <= high < math.inf:
            raise ValueError(
                f"`low` must be above 0 and at most `high`, but they are {low} and {high}."
            )
        self.low, self.high = float(low), float(high)
        self._stated = checked_entries(entries)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        factor = uniform(seed_for("scale", seed), [], self.low, self.high)
        return _moved(scene, self._stated, tf.identity, tf.identity, factor)
