"""Steps that move, drop or add single points, and keep what belongs to each point beside it."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_choice, checked_int32, checked_share
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, guarded
from tf_sparse_ops.augment.draws import seed_for, uniform, with_seeds
from tf_sparse_ops.augment.entries import (
    POINT_VALUES,
    Entries,
    Kind,
    checked_entries,
    checked_rows,
    kinds_of,
    refuse_unknown_vectors,
)
from tf_sparse_ops.augment.geometry import sensor_of, shifted
from tf_sparse_ops.augment.scenes import Scene, as_scene


def _entries_with_rows(scene: Scene, kinds: Mapping[str, Kind]) -> dict[str, tf.Tensor]:
    """Those of the points and the boxes, checked. One of no known kind must be the points'."""
    owners = {name: kinds.get(name, POINT_VALUES).owner for name in scene}
    return {
        name: checked_rows(scene, name, owner) for name, owner in owners.items() if owner != "scene"
    }


def _unless_it_fits_the_boxes(rows: tf.Tensor, name: str, boxes: tf.Tensor) -> tf.Tensor:
    count = tf.shape(rows)[0]
    message = (
        f"`{name}` has a row for each point, and also for each box. Say whose it is in `entries`."
    )
    return guarded(rows, (count != tf.shape(boxes)[0]) | (count < 2), message)


class Jitter:
    """Moves each point by its own normal noise.

    Args:
        sigma: The noise's standard deviation, in the points' units.
        limit: The longest move along an axis.
        entries: As in the other steps. The noise changes no entry but `points`.

    >>> moved = tso.augment.Jitter(0.005, 0.02)({"points": [[1, 2, 3]]}, seed=(0, 0))
    >>> moved["points"].numpy().round(1).tolist()
    [[1.0, 2.0, 3.0]]
    """

    def __init__(
        self, sigma: float = 0.005, limit: float = 0.02, *, entries: Entries | None = None
    ) -> None:
        if not (0 <= sigma < math.inf and limit >= 0):
            raise ValueError(
                f"`sigma` and `limit` must be at least 0, but are {sigma} and {limit}."
            )
        self.sigma, self.limit = float(sigma), float(limit)
        checked_entries(entries)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        scene = as_scene(scene)
        points, seed = scene["points"], seed_for("jitter", seed)
        noise = tf.random.stateless_normal(tf.shape(points), seed, 0, self.sigma, points.dtype)
        return {**scene, "points": points + tf.clip_by_value(noise, -self.limit, self.limit)}


class Crop:
    """Keeps the points nearest to a random point, in their order, with their features and labels.

    Points that are not finite are dropped. Boxes stay, even those that lose their points.

    Args:
        max_points: How many points to keep, if the scene has more.
        shape: A `"sphere"`, or an upright `"cylinder"`, which suits scans from the air.
        center: `True` moves the scene along x and y, so that the chosen point lies over the origin.
            `"xyz"` also moves it in height, which brings crops of hilly terrain to the same height
            for `mix`.
        entries: The kinds of the scene's [other entries](detection.md#other-entries). An array that
            is not named must have a row for each point.
        others: The names of entries whose kind is `"scene values"`. It is a shorthand for
            `entries`.

    >>> scene = {"points": [[0, 0, 0], [1, 0, 0], [2, 0, 0]], "labels": [5, 6, 7]}
    >>> len(tso.augment.Crop(2)(scene, seed=(0, 0))["labels"])
    2
    """

    def __init__(
        self,
        max_points: int,
        *,
        shape: str = "sphere",
        center: bool | str = False,
        entries: Entries | None = None,
        others: Collection[str] = (),
    ) -> None:
        self.max_points = checked_int32(max_points, "max_points")
        self.shape = checked_choice(shape, "shape", ("sphere", "cylinder"))
        self.center = (
            checked_choice(center, "center", ("xyz",)) if isinstance(center, str) else center
        )
        self._stated = checked_entries(entries, others)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        scene = as_scene(scene)
        finite = tf.where(tf.reduce_all(tf.math.is_finite(scene["points"]), 1))[:, 0]
        points, count = tf.gather(scene["points"], finite), tf.size(finite)
        chosen = tf.cast(uniform(seed_for("crop", seed), []) * tf.cast(count, tf.float64), tf.int32)
        middle = tf.reduce_sum(points[chosen : chosen + 1], 0)  # The origin, if there is no point.
        axes = [1.0, 1.0, 1.0 if self.shape == "sphere" else 0.0]
        distances = tf.reduce_sum(tf.square(points - middle) * axes, 1)
        nearest = tf.math.top_k(
            -distances, tf.minimum(count, self.max_points), sorted=False
        ).indices
        kept = tf.gather(finite, tf.sort(nearest))

        kinds = kinds_of(scene, self._stated)
        for name, rows in _entries_with_rows(scene, kinds).items():
            if name not in kinds and "boxes" in scene:
                rows = _unless_it_fits_the_boxes(rows, name, scene["boxes"])
            is_of_points = kinds.get(name, POINT_VALUES).owner == "point"
            scene[name] = tf.gather(rows, kept) if is_of_points else rows
        if not self.center:
            return scene
        refuse_unknown_vectors(scene, kinds)
        moving_axes = [1, 1, 1 if self.center == "xyz" else 0]
        return shifted(scene, kinds, -tf.cast(middle, tf.float64) * moving_axes)


def mix(
    scenes: tf.data.Dataset,
    probability: float = 0.8,
    *,
    entries: Entries | None = None,
    others: Collection[str] = (),
    seed: int | None = None,
) -> tf.data.Dataset:
    """Merges some scenes with the previous scene's points and boxes, as Mix3D does.

    The two scenes' sensors are put in one place. So the scenes overlap, and a network cannot lean
    on what usually surrounds an object. Shuffle and augment the scenes first. The first scene of an
    epoch is never mixed.

    Args:
        scenes: Single scenes, not batches.
        probability: The probability of mixing a scene.
        entries: As in `Crop`. A mixed scene keeps its own value of each entry that belongs to the
            whole scene.
        others: As in `Crop`.
        seed: As in `randomly`.

    >>> arrays = {"points": np.ones((2, 1, 3)), "labels": [[5], [6]]}
    >>> scenes = tf.data.Dataset.from_tensor_slices(arrays)
    >>> [scene["labels"].numpy().tolist() for scene in tso.augment.mix(scenes, 1)]
    [[5], [6, 5]]
    """
    probability = checked_share(probability, "probability")
    stated = checked_entries(entries, others)
    scenes = scenes.map(tf.autograph.experimental.do_not_convert(lambda scene: as_scene(scene)))
    kinds = kinds_of(scenes.element_spec, stated)
    specs = {
        name: spec
        for name, spec in scenes.element_spec.items()
        if kinds.get(name, POINT_VALUES).owner != "scene"
    }
    added_kinds = {name: kind for name, kind in kinds.items() if name in specs}

    def add_previous(state: Any, pair: Any) -> tuple[Any, Scene]:
        (previous, previous_sensor), (scene, scene_seed) = state, pair
        own, sensor = _entries_with_rows(scene, kinds), sensor_of(scene, kinds)
        if "sensor" in kinds:
            refuse_unknown_vectors(scene, kinds)
        previous = shifted(previous, added_kinds, sensor - previous_sensor)
        mixes = uniform(seed_for("mix", scene_seed), []) < probability
        mixed = dict(scene)
        for name, rows in previous.items():
            added = rows[: tf.where(mixes, tf.shape(rows)[0], 0)]
            # The empty start has no width where the dataset does not know it.
            added = tf.reshape(added, tf.concat([tf.shape(added)[:1], tf.shape(own[name])[1:]], 0))
            joined = tf.concat([own[name], added], 0)
            mixed[name] = tf.ensure_shape(joined, [None, *specs[name].shape[1:]])
        return (own, sensor), mixed

    nothing = {
        name: tf.zeros([0, *(size or 0 for size in spec.shape[1:])], spec.dtype)
        for name, spec in specs.items()
    }
    return with_seeds(scenes, seed).scan(
        (nothing, tf.zeros([3], tf.float64)), tf.autograph.experimental.do_not_convert(add_previous)
    )
