"""Pastes labelled objects into other scenes, as the sensor would have seen them there."""

from collections.abc import Iterable, Mapping

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.boxes.nms import nms
from tf_sparse_ops._ops.boxes.points_in_boxes import points_in_boxes
from tf_sparse_ops._ops.boxes.rotated_overlaps import rotated_overlaps
from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.plumbing.tensors import TensorLike
from tf_sparse_ops._ops.points.features import to_points
from tf_sparse_ops._ops.points.voxelize import voxelize
from tf_sparse_ops.augment.draws import split_seed, uniform
from tf_sparse_ops.augment.entries import (
    Entries,
    Kind,
    checked_entries,
    checked_rows,
    kinds_of,
    unknown_entry,
)
from tf_sparse_ops.augment.geometry import sensor_of, shifted, wrapped
from tf_sparse_ops.augment.objects import as_labelled_scene, carried, cut_out, with_clearance
from tf_sparse_ops.augment.scenes import Scene
from tf_sparse_ops.box_forms.labels import footprints_of

# Lengths are in metres.
_GROUND_CELL = 1.0
_FLATNESS = 0.25  # A cell whose points span no more height than this may be ground.
_GROUND_STEP = 0.8  # It must also be this near the height of the object's own ground.
_DISTANCES = (0.8, 2.5)  # As a share of the object's own distance from the sensor.
_BEAM = 0.007  # In radians. Points closer together in direction lie on one ray.
_SURFACE_DEPTH = 1.5  # How far one object's own points on such a ray may be apart.
_STRETCH = 0.1  # Of each size, either way.
_TWIST = 0.3  # Of the yaw, either way.


class Paste:
    """Adds objects from other scenes to each scene. With few labels, no step helps a detector more.

    An object is put on flat ground, and shows the sensor about the same side as before. It may be
    mirrored, and is stretched a little. An object that is put farther from the sensor loses points.
    It hides what is behind it, and is hidden by what is in front. Lengths must be in metres.

    A scene needs `points`, `features`, `boxes` and `classes`. The result also has `ignored`, which
    is true for a box that was already ignored, or that is left with too few points. A pasted object
    brings along its rows of every other per-point or per-box entry, such as `labels` and
    `velocity`.

    Args:
        scenes: The scenes to take the objects from, as a list or a finite dataset. Ignored boxes
            are left out.
        count: How many objects to try in each scene. An object that would touch another is dropped.
        min_points: The fewest points that make an object.
        entries: The kinds of the scene's [other entries](detection.md#other-entries).

    >>> ground = np.indices((20, 20, 1)).reshape(3, -1).T - [0, 10, 2.0]
    >>> car = np.random.default_rng(0).uniform([9, -1, -2], [13, 1, -0.5], (500, 3))
    >>> scene = {"points": np.concatenate([ground, car]), "features": np.ones((900, 1))}
    >>> scene |= {"boxes": [[11, 0, -1.25, 4, 2, 1.5, 0]], "classes": [0]}
    >>> len(tso.augment.Paste([scene], count=5)(scene, seed=(0, 0))["boxes"]) > 1
    True
    """

    def __init__(
        self,
        scenes: Iterable[Scene],
        count: int = 15,
        *,
        min_points: int = 5,
        entries: Entries | None = None,
    ) -> None:
        self.count = checked_int(count, "count")
        self.min_points = checked_int(min_points, "min_points")
        self._stated = checked_entries(entries)
        self._objects = cut_out(scenes, self._stated, self.min_points)

    def __call__(self, scene: Scene, seed: TensorLike) -> Scene:
        scene = as_labelled_scene(scene)
        all_kinds = kinds_of(scene, self._stated)
        kinds, sensor = self._kinds_to_extend(scene, all_kinds), sensor_of(scene, all_kinds)
        points = tf.cast(scene["points"], tf.float64) - sensor
        boxes = tf.cast(scene["boxes"], tf.float64) - tf.pad(sensor, [[0, 4]])
        new = self._new_rows(points, boxes, kinds, seed)

        # The scene's own points inside a new box would belong to something else.
        is_outside = points_in_boxes(points, with_clearance(new["boxes"])) < 0
        added = tf.ones_like(new["points"][:, 0], tf.bool)
        is_new = tf.concat([tf.zeros_like(is_outside), added], 0)
        points = tf.concat([points, new["points"]], 0)
        is_left = _is_visible(points, is_new, tf.concat([is_outside, added], 0))
        is_thin = _has_fewer(
            self.min_points, tf.boolean_mask(points, is_left), tf.concat([boxes, new["boxes"]], 0)
        )

        pasted = dict(scene)
        for name, more in shifted(new, kinds, sensor).items():
            rows = _extended(checked_rows(scene, name, kinds[name].owner), more, name)
            pasted[name] = tf.boolean_mask(rows, is_left) if kinds[name].owner == "point" else rows
        pasted["ignored"] |= is_thin & (pasted["classes"] >= 0)
        return pasted

    def _kinds_to_extend(self, scene: Scene, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
        """Those of the entries that a pasted object adds rows to."""
        for name in scene:
            if name not in kinds:
                raise unknown_entry(name, f"`Paste` does not know whose rows `{name}` has.")
            if kinds[name].owner != "scene" and name not in self._objects.kinds:
                raise ValueError(
                    f"The scene has `{name}`, so each pasted object needs it too. Give it to all "
                    "the `scenes` that `Paste` takes its objects from."
                )
        return {name: kind for name, kind in kinds.items() if kind.owner != "scene"}

    def _new_rows(
        self, points: tf.Tensor, boxes: tf.Tensor, kinds: Mapping[str, Kind], seed: TensorLike
    ) -> dict[str, tf.Tensor]:
        """Each entry's rows for the objects that find a place. The sensor is at the origin."""
        entries, splits = self._objects.entries, self._objects.point_splits
        choice_seed, place_seed, point_seed = split_seed(seed, 3)
        available = len(entries["boxes"])
        chosen = tf.random.stateless_uniform([self.count], choice_seed, 0, available, tf.int64)
        old = tf.gather(entries["boxes"], chosen)
        new, is_mirrored, has_place = _place(old, points, place_seed)
        fitting = _those_that_fit(new, has_place, boxes)
        chosen, old, new, is_mirrored = (
            tf.gather(each, fitting) for each in (chosen, old, new, is_mirrored)
        )

        their_points = tf.ragged.range(tf.gather(splits, chosen), tf.gather(splits, chosen + 1))
        owners = their_points.value_rowids()
        # At twice the distance, a quarter as many rays hit an object.
        share = tf.square(_distance(old) / _distance(new))
        is_hit = uniform(point_seed, tf.shape(owners)) < tf.gather(share, owners)
        owners = tf.boolean_mask(owners, is_hit)
        taken = {"box": chosen, "point": tf.boolean_mask(their_points.values, is_hit)}
        moves = {"box": [old, new, is_mirrored]}
        moves["point"] = [tf.gather(each, owners) for each in moves["box"]]
        rows = {
            name: carried(
                tf.gather(entries[name], taken[kind.owner]), name, kind, *moves[kind.owner]
            )
            for name, kind in kinds.items()
        }
        return rows | {"boxes": new}


def _extended(rows: tf.Tensor, more: tf.Tensor, name: str) -> tf.Tensor:
    if rows.shape.rank == 1 and rows.shape[0] == 0:  # An empty list has no width and no dtype.
        return more if more.shape.rank > 1 or rows.dtype.is_floating else tf.cast(more, rows.dtype)
    if not rows.shape[1:].is_compatible_with(more.shape[1:]):
        raise ValueError(
            f"`{name}` has rows of shape {rows.shape[1:]} in the scene, but of {more.shape[1:]} in "
            "the `scenes` that `Paste` takes its objects from."
        )
    # Whole numbers in the scene must not round a vector that has been turned.
    dtype = more.dtype if more.dtype.is_floating and rows.dtype.is_integer else rows.dtype
    return tf.concat([tf.cast(rows, dtype), tf.cast(more, dtype)], 0)


def _has_fewer(count: int, points: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """For each box, whether it holds fewer points than `count`."""
    owners = points_in_boxes(points, boxes)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, tf.shape(boxes)[0])
    # Labels may overlap, and a point went only to the first. So those that seem short count again.
    short = tf.where(counts < count)
    short_boxes = tf.gather_nd(boxes, short)
    near = tf.boolean_mask(points, points_in_boxes(points, short_boxes) >= 0)
    recounts = tf.map_fn(
        lambda box: tf.math.count_nonzero(points_in_boxes(near, box[None]) == 0),
        short_boxes,
        fn_output_signature=tf.TensorSpec([], tf.int64),
    )
    return tf.tensor_scatter_nd_update(counts, short, recounts) < count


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
    distances = _distance(cells)

    def suitable_cell(wish: tf.Tensor) -> tf.Tensor:
        """One at random, or the row of NaN if there is none."""
        distance, bottom, number = tf.unstack(wish, 3)
        suits = (distances > _DISTANCES[0] * distance) & (distances < _DISTANCES[1] * distance)
        rows = tf.where(suits & (tf.abs(cells[:, 2] - bottom) < _GROUND_STEP))[:, 0]
        index = tf.cast(number * tf.cast(tf.size(rows), tf.float64), tf.int32)
        return tf.reduce_sum(rows[index : index + 1])

    # One box at a time, since a table of all boxes and cells could be far larger than the scene.
    wishes = [_distance(boxes), boxes[:, 2] - boxes[:, 5] / 2, uniform(cell_seed, [count])]
    picked = tf.map_fn(suitable_cell, tf.stack(wishes, 1), fn_output_signature=tf.int64)
    ground = tf.gather(cells, picked)

    sizes = boxes[:, 3:6] * uniform(size_seed, [count, 3], 1 - _STRETCH, 1 + _STRETCH)
    shifts = uniform(shift_seed, [count, 2], -_GROUND_CELL / 2, _GROUND_CELL / 2)
    centres = ground + tf.concat([shifts, sizes[:, 2:] / 2], 1)
    is_mirrored = uniform(mirror_seed, [count]) < 0.5
    aspect = boxes[:, 6] - _bearing(boxes)  # The yaw as the sensor sees it.
    aspect = tf.where(is_mirrored, -aspect, aspect) + uniform(twist_seed, [count], -_TWIST, _TWIST)
    yaws = wrapped(_bearing(centres) + aspect)
    return tf.concat([centres, sizes, yaws[:, None]], 1), is_mirrored, picked > 0


def _those_that_fit(placed: tf.Tensor, has_place: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """The indices of new boxes that touch neither one of the scene's nor each other."""
    footprints = footprints_of(with_clearance(placed))
    touches = tf.reduce_any(rotated_overlaps(footprints, footprints_of(boxes)) > 0, 1)
    return nms(footprints, tf.cast(has_place & ~touches, tf.float32), 0, score_threshold=0)


def _is_visible(points: tf.Tensor, is_new: tf.Tensor, exists: tf.Tensor) -> tf.Tensor:
    """New points hide any behind them, and old ones hide new ones. NaN is never visible."""
    depth = tf.norm(points, axis=1)
    directions = tf.stack([_bearing(points), tf.atan2(points[:, 2], _distance(points))], 1)
    nearness = tf.stack([-depth, tf.where(is_new, -depth, -np.inf)], 1)
    rays, site = voxelize(directions, nearness, _BEAM, mask=exists, reduce="max")
    nearest, nearest_new = tf.unstack(-to_points(rays, site), 2, 1)
    return (site >= 0) & (depth < tf.where(is_new, nearest, nearest_new) + _SURFACE_DEPTH)
