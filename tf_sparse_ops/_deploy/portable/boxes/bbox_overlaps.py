"""The arithmetic of cc/core/boxes/box_arithmetic.h."""

import math
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import guarded, real_of

# What stands for an infinite corner, and the share of such a box that counts as none.
_FAR = 2.0**60
_NEGLIGIBLE_SHARE = 2.0**-24


def sparse_ops_bbox_overlaps(
    boxes1: tf.Tensor, boxes2: tf.Tensor, *, mode: str, aligned: bool, offset: int
) -> tf.Tensor:
    first, second = (tf.cast(boxes, real_of(boxes.dtype)) for boxes in (boxes1, boxes2))
    if aligned:
        message = "With `aligned`, `boxes1` and `boxes2` must have equally many boxes."
        first = guarded(first, tf.shape(first)[-2] == tf.shape(second)[-2], message)
    else:
        first, second = first[..., :, None, :], second[..., None, :, :]
    a, b = (tf.unstack(_far_if_infinite(boxes), 4, -1) for boxes in (first, second))
    has_nan = [tf.reduce_any(tf.math.is_nan(boxes), -1) for boxes in (first, second)]
    overlaps = tf.where(~(has_nan[0] | has_nan[1]), _overlap(a, b, mode, offset), math.nan)
    return tf.cast(overlaps, boxes1.dtype)


def _far_if_infinite(corners: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.math.is_inf(corners), tf.sign(corners) * _FAR, corners)


def _negligible(box: list[tf.Tensor], area: tf.Tensor) -> tf.Tensor:
    """The shared area up to which a pair with this box counts as sharing none."""
    is_infinite = tf.reduce_max(tf.abs(tf.stack(box)), 0) == _FAR
    return tf.where(is_infinite, area * _NEGLIGIBLE_SHARE, tf.zeros_like(area))


def _share(shared: tf.Tensor, whole: tf.Tensor, negligible: tf.Tensor) -> tf.Tensor:
    counted = tf.where(shared <= negligible, tf.zeros_like(shared), shared)
    return tf.math.divide_no_nan(counted, whole)


def _splitting_ties(choose: Any, a: list[tf.Tensor], b: list[tf.Tensor]) -> list[tf.Tensor]:
    """Where two edges coincide, each gets half of the gradient."""
    return [tf.where(x == y, x / 2 + y / 2, choose(x, y)) for x, y in zip(a, b, strict=True)]


def _angle(width: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    """0 for a point, with a finite gradient."""
    return tf.atan2(width, tf.where(width + height == 0, tf.ones_like(height), height))


def _overlap(a: list[tf.Tensor], b: list[tf.Tensor], mode: str, offset: int) -> tf.Tensor:
    def sides(box: list[tf.Tensor]) -> list[tf.Tensor]:
        return [tf.nn.relu(box[2 + axis] - box[axis] + offset) for axis in (0, 1)]

    lesser, greater = _splitting_ties(tf.minimum, a, b), _splitting_ties(tf.maximum, a, b)
    shared, hull = math.prod(sides(greater[:2] + lesser[2:])), sides(lesser[:2] + greater[2:])
    area_a, area_b = math.prod(sides(a)), math.prod(sides(b))
    if mode == "iof":
        return _share(shared, area_a, _negligible(a, area_a))
    union = area_a + area_b - shared
    iou = _share(shared, union, _negligible(a, area_a) + _negligible(b, area_b))
    if mode == "iou":
        return iou
    if mode == "giou":
        return iou - tf.math.divide_no_nan(math.prod(hull) - union, math.prod(hull))
    shifts = [((a[axis] - b[axis]) + (a[2 + axis] - b[2 + axis])) / 2 for axis in (0, 1)]
    diou = iou - tf.math.divide_no_nan(shifts[0] ** 2 + shifts[1] ** 2, hull[0] ** 2 + hull[1] ** 2)
    if mode == "diou":
        return diou
    if mode != "ciou":
        raise ValueError(f"Unknown `mode` {mode!r}.")
    aspect = 4 / math.pi**2 * (_angle(*sides(a)) - _angle(*sides(b))) ** 2
    return diou - tf.math.divide_no_nan(aspect**2, 1 - iou + aspect)
