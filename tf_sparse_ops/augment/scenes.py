"""What a scene is, and how steps are applied to a dataset of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_sparse_ops.ops.boxes.box_sets import as_rows
from tf_sparse_ops.ops.plumbing.tensors import TensorLike, as_floats, has_dtype

Scene = dict[str, Any]
Step = Callable[[Scene, TensorLike], Scene]


def as_scene(scene: Mapping[str, Any]) -> Scene:
    """A copy whose `points` and `boxes` are tensors of float32 or float64."""
    if not isinstance(scene, Mapping) or "points" not in scene:
        raise ValueError(
            f"A scene must be a dict with `points`, but is a {type(scene).__name__} without."
        )
    checked = dict(scene)
    for name, columns in (("points", 3), ("boxes", 7)):
        if name not in scene:
            continue
        rows = as_rows(scene[name], name, columns)
        if not rows.shape.is_compatible_with([None, columns]):
            raise ValueError(
                f"`{name}` must have shape [{name}, {columns}], but has {rows.shape}. Augment "
                "single scenes, before they are batched."
            )
        is_float32 = has_dtype(scene[name]) and rows.dtype == tf.float32
        checked[name] = rows if is_float32 else as_floats(rows, name, tf.float64)
    return checked


def split_seed(seed: TensorLike, count: int) -> list[tf.Tensor]:
    return tf.unstack(tf.random.split(tf.cast(seed, tf.int64), count))


def uniform(seed: TensorLike, shape: Any, low: float = 0, high: float = 1) -> tf.Tensor:
    return tf.random.stateless_uniform(shape, seed, low, high, tf.float64)


def randomly(
    scenes: tf.data.Dataset, steps: Sequence[Step], seed: int | None = None
) -> tf.data.Dataset:
    """Applies the steps to each scene, with new random choices for every scene and every epoch.

    A scene is a dict with `points [P, 3]`, and for detection `boxes [N, 7]` and `classes [N]`. The
    sensor is at the origin. Other entries, such as `features` and `labels`, stay beside their
    points.

    Args:
        scenes: Single scenes, not batches.
        steps: Functions of a scene and a seed of two integers, which return a scene. The seed alone
            decides what this module's steps do, so they may also be called directly.
        seed: With a number, every run of the program makes the same choices.

    >>> scenes = tf.data.Dataset.from_tensors({"points": [[3.0, 4.0, 0.0]]})
    >>> steps = [tso.augment.Flip("y"), tso.augment.Turn()]
    >>> [scene] = tso.augment.randomly(scenes, steps, seed=0)
    >>> round(float(tf.norm(scene["points"])), 3)
    5.0
    """

    def apply(scene: Scene, number: tf.Tensor) -> Scene:
        for index, step in enumerate(steps):
            scene = step(scene, tf.stack([number, index]))
        return scene

    numbers = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    pairs = tf.data.Dataset.zip(scenes, numbers)
    return pairs.map(tf.autograph.experimental.do_not_convert(apply))
