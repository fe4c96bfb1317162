"""Labelled objects that are cut out of scenes, and their entries once they are moved elsewhere."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.boxes.points_in_boxes import points_in_boxes
from tf_sparse_ops._ops.plumbing.tensors import as_floats, as_integers
from tf_sparse_ops.augment.entries import Kind, changed, checked_rows, kinds_of
from tf_sparse_ops.augment.geometry import sensor_of, shifted, turned
from tf_sparse_ops.augment.scenes import Scene, as_scene

_CLEARANCE = 0.2  # In metres around a box, for points that its label just missed.


class Objects(NamedTuple):
    """Positions are measured from each object's own sensor."""

    entries: dict[str, tf.Tensor]  # The rows of all objects, one object after another.
    kinds: dict[str, Kind]
    point_splits: tf.Tensor  # [N + 1]: where each object's points begin, and the last one's end.


def as_labelled_scene(scene: Scene) -> Scene:
    scene = as_scene(scene)
    missing = sorted({"features", "boxes", "classes"} - set(scene))
    if missing:
        raise ValueError(f"Pasting needs a scene with {missing} too.")
    scene["features"] = as_floats(scene["features"], "features")
    if not scene["features"].shape.is_compatible_with([scene["points"].shape[0], None]):
        raise ValueError(
            f"`features` must have a row of channels for each point, but has shape "
            f"{scene['features'].shape}."
        )
    scene["classes"] = as_integers(scene["classes"], "classes", (tf.int64, tf.int32))
    scene["ignored"] = tf.cast(scene.get("ignored", tf.zeros_like(scene["classes"])), tf.bool)
    return scene


def with_clearance(boxes: tf.Tensor) -> tf.Tensor:
    """Wider, longer and higher, but no deeper into the ground. Padding stays empty."""
    growth = np.array([0, 0, 0.5, 2, 2, 1, 0]) * _CLEARANCE
    return tf.where(tf.reduce_all(boxes[:, 3:6] > 0, 1, keepdims=True), boxes + growth, boxes)


def cut_out(scenes: Iterable[Scene], stated: Mapping[str, Kind], min_points: int) -> Objects:
    """With the entries of points and boxes that are of a known kind, and that every object has."""
    objects: list[dict[str, np.ndarray]] = []
    kinds: dict[str, Kind] = {}
    for scene in map(as_labelled_scene, scenes):
        all_kinds = kinds_of(scene, stated)
        own = {name: kind for name, kind in all_kinds.items() if kind.owner != "scene"}
        rows = {name: checked_rows(scene, name, kind.owner) for name, kind in own.items()}
        rows |= {name: tf.cast(rows[name], tf.float64) for name in ("points", "boxes")}
        rows = shifted(rows, own, -sensor_of(scene, all_kinds))
        arrays = {name: values.numpy() for name, values in rows.items()}
        is_object = (arrays["classes"] >= 0) & ~arrays["ignored"]
        roomy = with_clearance(rows["boxes"]).numpy()[is_object]
        for box, points in zip(
            np.flatnonzero(is_object), _points_of_each(arrays["points"], roomy), strict=True
        ):
            if len(points) >= min_points:
                taken = {"point": points, "box": [box]}
                objects.append({name: arrays[name][taken[own[name].owner]] for name in own})
        kinds |= own
    if not objects:
        raise ValueError(
            f"`scenes` has no labelled object with at least {min_points} points to paste."
        )
    kinds = {name: kind for name, kind in kinds.items() if all(name in each for each in objects)}
    entries = {name: tf.constant(np.concatenate([o[name] for o in objects])) for name in kinds}
    splits = np.cumsum([0, *(len(each["points"]) for each in objects)])
    return Objects(entries, kinds, tf.constant(splits, tf.int64))


def _points_of_each(points: np.ndarray, boxes: np.ndarray) -> Iterator[np.ndarray]:
    """The indices of each box's points. Labels may overlap, so a point may be in several."""
    held = np.flatnonzero(points_in_boxes(points, boxes).numpy() >= 0)
    held = held[np.argsort(points[held, 0])]
    xs = points[held, 0]
    for box in boxes:
        reach = (box[3] + box[4]) / 2  # More than half its diagonal.
        near = held[slice(*np.searchsorted(xs, [box[0] - reach, box[0] + reach]))]
        yield np.sort(near[points_in_boxes(points[near], box[None]).numpy() == 0])


def carried(
    rows: tf.Tensor, name: str, kind: Kind, old: tf.Tensor, new: tf.Tensor, is_mirrored: tf.Tensor
) -> tf.Tensor:
    """An entry's rows, each taken from its `old` box to its `new` one."""
    if kind.quantity == "values":
        return rows
    for _ in range(rows.shape.rank - 2):  # A row may hold several vectors.
        old, new, is_mirrored = old[:, None], new[:, None], is_mirrored[:, None]
    mirror = tf.where(is_mirrored[..., None], np.array([1.0, -1, 1]), np.ones(3))
    stretch = new[..., 3:6] / old[..., 3:6]

    def mapped(vectors: tf.Tensor, factors: tf.Tensor | float) -> tf.Tensor:
        return turned(turned(vectors, -old[..., 6]) * mirror * factors, new[..., 6])

    def change(vectors: tf.Tensor) -> tf.Tensor:
        if kind.quantity == "positions":
            return new[..., :3] + mapped(vectors - old[..., :3], stretch)
        if kind.quantity == "normals":  # They stay at right angles to the stretched surface.
            tilted = mapped(vectors, 1 / stretch)
            lengths = (tf.norm(each, axis=-1, keepdims=True) for each in (vectors, tilted))
            return tilted * tf.math.divide_no_nan(*lengths)
        # A box's vectors keep their lengths: a longer car is no faster.
        return mapped(vectors, stretch if kind == ("point", "vectors") else 1.0)

    return changed(rows, name, change)
