"""Steps that move, drop or add single points, and keep what belongs to each point beside it."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf

from tf_sparse_ops.augment.scenes import Scene, as_scene, uniform
from tf_sparse_ops.ops.plumbing.checks import checked_choice, checked_int32, checked_share
from tf_sparse_ops.ops.plumbing.tensors import TensorLike, as_tensor, guarded

_BOX_ENTRIES = ("boxes", "classes", "ignored")


def _point_entries(scene: Scene, others: Collection[str]) -> dict[str, tf.Tensor]:
    """A scene's arrays, except `others` and those of its boxes, checked to fit the points."""
    skipped = {*others, *(_BOX_ENTRIES if "boxes" in scene else ())}
    count, entries = tf.shape(scene["points"])[0], {}
    for name in scene:
        if name in skipped:
            continue
        values = as_tensor(scene[name], name)
        if values.shape.rank == 0:
            continue
        rows = tf.shape(values)[0]
        message = f"`{name}` must have a row for each point, or be named in `others`. The counts:"
        entries[name] = guarded(values, rows == count, message, rows, count)
    return entries


class Jitter:
    """Moves each point by its own normal noise.

    Args:
        sigma: The noise's standard deviation, in the points' units.
        limit: The longest move along an axis.

    >>> moved = tso.augment.Jitter(0.005, 0.02)({"points": [[1, 2, 3]]}, seed=(0, 0))
    >>> moved["points"].numpy().round(1).tolist()
    [[1.0, 2.0, 3.0]]
    """

    def __init__(self, sigma: float = 0.005, limit: float = 0.02) -> None:
        if not (0 <= sigma < math.inf and limit >= 0):
            raise ValueError(
                f"`sigma` and `limit` must be at least 0, but are {sigma} and {limit}."
            )
        self.sigma, self.limit = float(sigma), float(limit)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        scene = as_scene(scene)
        points = scene["points"]
        noise = tf.random.stateless_normal(tf.shape(points), seed, 0, self.sigma, points.dtype)
        return {**scene, "points": points + tf.clip_by_value(noise, -self.limit, self.limit)}


class Crop:
    """Keeps the points nearest a random one, in their order, with their features and labels.

    Points that are not finite are dropped. Boxes stay, even those that lose their points.

    Args:
        max_points: How many to keep, if the scene has more.
        shape: A `"sphere"`, or an upright `"cylinder"`, which suits scans from the air.
        center: Moves the scene along x and y, so that the chosen point lies over the origin. `Turn`
            and `Scale` need that for map coordinates.
        others: Entries that do not have a row for each point. Single numbers need not be named.

    >>> scene = {"points": [[0, 0, 0], [1, 0, 0], [2, 0, 0]], "labels": [5, 6, 7]}
    >>> len(tso.augment.Crop(2)(scene, seed=(0, 0))["labels"])
    2
    """

    def __init__(
        self,
        max_points: int,
        *,
        shape: str = "sphere",
        center: bool = False,
        others: Collection[str] = (),
    ) -> None:
        self.max_points = checked_int32(max_points, "max_points")
        self.shape = checked_choice(shape, "shape", ("sphere", "cylinder"))
        self.center, self.others = center, others

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        scene = as_scene(scene)
        finite = tf.where(tf.reduce_all(tf.math.is_finite(scene["points"]), 1))[:, 0]
        points, count = tf.gather(scene["points"], finite), tf.size(finite)
        chosen = tf.cast(uniform(seed, []) * tf.cast(count, tf.float64), tf.int32)
        middle = tf.reduce_sum(points[chosen : chosen + 1], 0)  # The origin, if there is no point.
        axes = [1.0, 1.0, 1.0 if self.shape == "sphere" else 0.0]
        distances = tf.reduce_sum(tf.square(points - middle) * axes, 1)
        nearest = tf.math.top_k(
            -distances, tf.minimum(count, self.max_points), sorted=False
        ).indices
        kept = tf.gather(finite, tf.sort(nearest))

        for name, values in _point_entries(scene, self.others).items():
            scene[name] = tf.gather(values, kept)
        if self.center:
            shift = middle * [1, 1, 0]
            scene["points"] -= shift
            if "boxes" in scene:
                scene["boxes"] -= tf.pad(tf.cast(shift, scene["boxes"].dtype), [[0, 4]])
        return scene


def mix(
    scenes: tf.data.Dataset,
    probability: float = 0.8,
    *,
    others: Collection[str] = (),
    seed: int | None = None,
) -> tf.data.Dataset:
    """Adds to some scenes all points and boxes of the scene before them, as Mix3D does.

    The two overlap, so a network cannot lean on what usually surrounds an object. Shuffle and
    augment the scenes first. The first scene of an epoch is never mixed.

    Args:
        scenes: Single scenes, not batches.
        probability: Of mixing a scene.
        others: As in `Crop`. A scene keeps its own.
        seed: With a number, every run of the program makes the same choices.

    >>> arrays = {"points": np.ones((2, 1, 3)), "labels": [[5], [6]]}
    >>> scenes = tf.data.Dataset.from_tensor_slices(arrays)
    >>> [scene["labels"].numpy().tolist() for scene in tso.augment.mix(scenes, 1)]
    [[5], [6, 5]]
    """
    probability = checked_share(probability, "probability")
    scenes = scenes.map(tf.autograph.experimental.do_not_convert(lambda scene: as_scene(scene)))
    specs = {
        name: spec
        for name, spec in scenes.element_spec.items()
        if name not in others and spec.shape.rank != 0
    }

    def add_previous(previous: Mapping[str, tf.Tensor], pair: Any) -> tuple[Any, Scene]:
        scene, number = pair
        own = {name: scene[name] for name in specs} | _point_entries(scene, others)
        mixes = uniform(tf.stack([number, 0]), []) < probability
        mixed = dict(scene)
        for name, rows in previous.items():
            added = rows[: tf.where(mixes, tf.shape(rows)[0], 0)]
            # The empty start has no width where the dataset does not know it.
            added = tf.reshape(added, tf.concat([tf.shape(added)[:1], tf.shape(own[name])[1:]], 0))
            joined = tf.concat([own[name], added], 0)
            mixed[name] = tf.ensure_shape(joined, [None, *specs[name].shape[1:]])
        return own, mixed

    nothing = {
        name: tf.zeros([0, *(size or 0 for size in spec.shape[1:])], spec.dtype)
        for name, spec in specs.items()
    }
    pairs = tf.data.Dataset.zip(
        scenes, tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    )
    return pairs.scan(nothing, tf.autograph.experimental.do_not_convert(add_previous))
