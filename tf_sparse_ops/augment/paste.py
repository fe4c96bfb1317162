"""Pastes labelled objects into other scenes, as the sensor would have seen them there."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops.augment.moves import turned, wrapped
from tf_sparse_ops.augment.scenes import Scene, as_scene, split_seed, uniform
from tf_sparse_ops.ops.boxes.labels import footprints_of
from tf_sparse_ops.ops.boxes.nms import nms
from tf_sparse_ops.ops.boxes.points_in_boxes import points_in_boxes
from tf_sparse_ops.ops.boxes.rotated_overlaps import rotated_overlaps
from tf_sparse_ops.ops.plumbing.checks import checked_int
from tf_sparse_ops.ops.plumbing.tensors import TensorLike, as_floats, as_integers
from tf_sparse_ops.ops.points.features import to_points
from tf_sparse_ops.ops.points.voxelize import voxelize

# Lengths are in metres.
_GROUND_CELL = 1.0
_FLATNESS = 0.25  # A cell whose points span no more height than this may be ground.
_GROUND_STEP = 0.8  # It must also be this near the height of the object's own ground.
_DISTANCES = (0.8, 2.5)  # As a share of the object's own distance from the sensor.
_CLEARANCE = 0.2  # Around a box, for points that its label just missed.
_BEAM = 0.007  # In radians. Points closer together in direction lie on one ray.
_SURFACE_DEPTH = 1.5  # How far one object's own points on such a ray may be apart.
_STRETCH = 0.1  # Of each size, either way.
_TWIST = 0.3  # Of the yaw, either way.


class _Objects(NamedTuple):
    boxes: tf.Tensor  # [N, 7]
    classes: tf.Tensor  # [N]
    rows: tf.RaggedTensor  # [N, points, 3 + C]: positions in the box's own frame, and features.


class Paste:
    """Adds objects from other scenes to each scene, which teaches a detector most from few labels.

    An object is put on flat ground, and shows the sensor about the same side as before. It may be
    mirrored, and is stretched a little. Farther away it loses points. It hides what is behind it,
    and is hidden by what is in front. Lengths must be in metres, and the sensor at the origin.

    A scene needs `points`, `features`, `boxes` and `classes`. The result also has `ignored`, which
    is true for a box that was so before, or is left with too few points. Any other entry is left as
    it is, so one with a row for each point or box would no longer fit.

    Args:
        scenes: To take the objects from, as a list or a finite dataset. Ignored boxes are left out.
        count: How many objects to try in each scene. Those that would touch another are dropped.
        min_points: The fewest points that make an object.

    >>> ground = np.indices((20, 20, 1)).reshape(3, -1).T - [0, 10, 2.0]
    >>> car = np.random.default_rng(0).uniform([9, -1, -2], [13, 1, -0.5], (500, 3))
    >>> scene = {"points": np.concatenate([ground, car]), "features": np.ones((900, 1))}
    >>> scene |= {"boxes": [[11, 0, -1.25, 4, 2, 1.5, 0]], "classes": [0]}
    >>> len(tso.augment.Paste([scene], count=5)(scene, seed=(0, 0))["boxes"]) > 1
    True
    """

    def __init__(self, scenes: Iterable[Scene], count: int = 15, *, min_points: int = 5) -> None:
        self.count = checked_int(count, "count")
        self.min_points = checked_int(min_points, "min_points")
        self._objects = _cut_out(scenes, self.min_points)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        scene = _as_labelled_scene(scene)
        points, boxes = (tf.cast(scene[name], tf.float64) for name in ("points", "boxes"))
        choice_seed, place_seed, point_seed = split_seed(seed, 3)
        available = len(self._objects.classes)
        chosen = tf.random.stateless_uniform([self.count], choice_seed, 0, available, tf.int64)
        placed, is_mirrored, has_place = _place(
            tf.gather(self._objects.boxes, chosen), points, place_seed
        )
        fitting = _those_that_fit(placed, has_place, boxes)
        chosen, placed, is_mirrored = (tf.gather(x, fitting) for x in (chosen, placed, is_mirrored))
        objects = _Objects(*(tf.gather(part, chosen) for part in self._objects))
        new_points, new_features = _points_of(objects, placed, is_mirrored, point_seed)

        # The scene's own points inside a new box would belong to something else.
        is_outside = points_in_boxes(points, _with_clearance(placed)) < 0
        is_new = tf.concat([tf.zeros_like(is_outside), tf.ones_like(new_points[:, 0], tf.bool)], 0)
        points = tf.concat([points, new_points], 0)
        is_left = _is_visible(
            points, is_new, tf.pad(is_outside, [[0, tf.shape(new_points)[0]]]) | is_new
        )
        points = tf.boolean_mask(points, is_left)

        def extended(name: str, more: tf.Tensor) -> tf.Tensor:
            return tf.concat([scene[name], tf.cast(more, scene[name].dtype)], 0)

        classes = extended("classes", objects.classes)
        is_thin = _count_points(points, tf.concat([boxes, placed], 0)) < self.min_points
        return {
            **scene,
            "points": tf.cast(points, scene["points"].dtype),
            "features": tf.boolean_mask(extended("features", new_features), is_left),
            "boxes": extended("boxes", placed),
            "classes": classes,
            "ignored": extended("ignored", tf.zeros_like(chosen)) | (is_thin & (classes >= 0)),
        }


def _as_labelled_scene(scene: Scene) -> Scene:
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


def _cut_out(scenes: Iterable[Scene], min_points: int) -> _Objects:
    boxes, classes, rows = [], [], []
    for scene in map(_as_labelled_scene, scenes):
        points, features, scene_boxes = (
            scene[name].numpy().astype(np.float64) for name in ("points", "features", "boxes")
        )
        labels = scene["classes"].numpy()
        roomy = _with_clearance(tf.constant(scene_boxes))
        for index in np.flatnonzero((labels >= 0) & ~scene["ignored"].numpy()):
            box = scene_boxes[index]
            is_own = points_in_boxes(points, roomy[index : index + 1]).numpy() == 0
            if is_own.sum() >= min_points:
                local = turned(tf.constant(points[is_own] - box[:3]), -box[6])
                rows.append(np.column_stack([local, features[is_own]]))
                boxes.append(box)
                classes.append(labels[index])
    if not boxes:
        raise ValueError(
            f"`scenes` has no labelled object with at least {min_points} points to paste."
        )
    ragged = tf.RaggedTensor.from_row_lengths(np.concatenate(rows), list(map(len, rows)))
    return _Objects(tf.constant(np.array(boxes)), tf.constant(classes, tf.int64), ragged)


def _count_points(points: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """For each box. A point counts for every box that holds it, since labels may overlap."""
    held = tf.boolean_mask(points, points_in_boxes(points, boxes) >= 0)
    # Each box becomes a sample of its own, with a copy of the points that any box holds.
    copies = tf.tile(held[None], [tf.shape(boxes)[0], 1, 1])
    return tf.math.count_nonzero(points_in_boxes(copies, boxes[:, None]) == 0, 1)


def _with_clearance(boxes: tf.Tensor) -> tf.Tensor:
    """Wider, longer and higher, but no deeper into the ground. Padding stays empty."""
    growth = np.array([0, 0, 0.5, 2, 2, 1, 0]) * _CLEARANCE
    return tf.where(tf.reduce_all(boxes[:, 3:6] > 0, 1, keepdims=True), boxes + growth, boxes)


def _flat_cells(points: tf.Tensor) -> tf.Tensor:
    """Their centres `[G, 3]`, after one row of NaN, which keeps the list from being empty."""
    heights = points[:, 2:]
    grid, _ = voxelize(points[:, :2], tf.concat([heights, -heights], 1), _GROUND_CELL, reduce="max")
    top, bottom = grid["features"][:, :1], -grid["features"][:, 1:]
    centres = (tf.cast(grid["coords"][:, 1:], tf.float64) + 0.5) * _GROUND_CELL
    cells = tf.boolean_mask(
        tf.concat([centres, (top + bottom) / 2], 1), (top - bottom)[:, 0] < _FLATNESS
    )
    return tf.concat([np.full((1, 3), np.nan), cells], 0)


def _distance(positions: tf.Tensor) -> tf.Tensor:
    return tf.norm(positions[:, :2], axis=1)


def _bearing(positions: tf.Tensor) -> tf.Tensor:
    return tf.atan2(positions[:, 1], positions[:, 0])


def _place(
    boxes: tf.Tensor, points: tf.Tensor, seed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """New boxes on a scene's ground, whether each is mirrored, and whether it found a place."""
    cell_seed, shift_seed, size_seed, mirror_seed, twist_seed = split_seed(seed, 5)
    count, cells = tf.shape(boxes)[0], _flat_cells(points)
    farther = _distance(cells) / _distance(boxes)[:, None]
    step = cells[:, 2] - (boxes[:, 2:3] - boxes[:, 5:6] / 2)
    suits = (farther > _DISTANCES[0]) & (farther < _DISTANCES[1]) & (tf.abs(step) < _GROUND_STEP)
    ground = tf.gather(
        cells, tf.argmax(tf.where(suits, uniform(cell_seed, tf.shape(suits)), -1), 1)
    )

    sizes = boxes[:, 3:6] * uniform(size_seed, [count, 3], 1 - _STRETCH, 1 + _STRETCH)
    shifts = uniform(shift_seed, [count, 2], -_GROUND_CELL / 2, _GROUND_CELL / 2)
    centres = ground + tf.concat([shifts, sizes[:, 2:] / 2], 1)
    is_mirrored = uniform(mirror_seed, [count]) < 0.5
    aspect = boxes[:, 6] - _bearing(boxes)  # The yaw as the sensor sees it.
    aspect = tf.where(is_mirrored, -aspect, aspect) + uniform(twist_seed, [count], -_TWIST, _TWIST)
    yaws = wrapped(_bearing(centres) + aspect)
    return tf.concat([centres, sizes, yaws[:, None]], 1), is_mirrored, tf.reduce_any(suits, 1)


def _those_that_fit(placed: tf.Tensor, has_place: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """The indices of new boxes that touch neither one of the scene's nor each other."""
    footprints = footprints_of(_with_clearance(placed))
    touches = tf.reduce_any(rotated_overlaps(footprints, footprints_of(boxes)) > 0, 1)
    return nms(footprints, tf.cast(has_place & ~touches, tf.float32), 0, score_threshold=0)


def _points_of(
    objects: _Objects, placed: tf.Tensor, is_mirrored: tf.Tensor, seed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The points and features of objects that are moved into the `placed` boxes."""
    rows, owner = objects.rows.values, objects.rows.value_rowids()
    stretch = placed[:, 3:6] / objects.boxes[:, 3:6]
    stretch = tf.where(is_mirrored[:, None], stretch * [1, -1, 1], stretch)
    box = tf.gather(placed, owner)
    points = box[:, :3] + turned(rows[:, :3] * tf.gather(stretch, owner), box[:, 6])
    # At twice the distance, a quarter as many rays hit an object.
    share = tf.square(_distance(objects.boxes) / _distance(placed))
    is_hit = uniform(seed, tf.shape(owner)) < tf.gather(share, owner)
    return tf.boolean_mask(points, is_hit), tf.boolean_mask(rows[:, 3:], is_hit)


def _is_visible(points: tf.Tensor, is_new: tf.Tensor, exists: tf.Tensor) -> tf.Tensor:
    """New points hide any behind them, and old ones hide new ones. NaN is never visible."""
    depth = tf.norm(points, axis=1)
    directions = tf.stack([_bearing(points), tf.atan2(points[:, 2], _distance(points))], 1)
    nearness = tf.stack([-depth, tf.where(is_new, -depth, -np.inf)], 1)
    rays, site = voxelize(directions, nearness, _BEAM, mask=exists, reduce="max")
    nearest, nearest_new = tf.unstack(-to_points(rays, site), 2, 1)
    return (site >= 0) & (depth < tf.where(is_new, nearest, nearest_new) + _SURFACE_DEPTH)
