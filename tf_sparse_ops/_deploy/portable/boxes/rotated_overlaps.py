"""The arithmetic of cc/core/boxes/rotated_arithmetic.h, which explains the method."""

import math
from typing import NamedTuple

import tensorflow as tf

from tf_sparse_ops._deploy.portable.boxes.rotated_boxes import (
    RotatedBoxes,
    columns_of,
    may_overlap,
    rotated_boxes,
)
from tf_sparse_ops._ops.plumbing.tensors import guarded

_divide = tf.math.divide_no_nan


def sparse_ops_rotated_overlaps(
    boxes1: tf.Tensor, boxes2: tf.Tensor, *, mode: str, aligned: bool
) -> tf.Tensor:
    columns = columns_of(boxes1, "boxes1", (5, 7))
    columns_of(boxes2, "boxes2", (columns,))
    if aligned:
        message = "With `aligned`, `boxes1` and `boxes2` must have equally many boxes."
        first, second = (
            guarded(boxes1, tf.shape(boxes1)[-2] == tf.shape(boxes2)[-2], message),
            boxes2,
        )
    else:
        first, second = boxes1[..., :, None, :], boxes2[..., None, :, :]
    if aligned or mode == "diou":
        return _overlaps(first, second, mode)

    # Most pairs lie apart, and get their 0 without the long computation.
    are_finite = rotated_boxes(first).is_finite & rotated_boxes(second).is_finite
    is_computed = may_overlap(first, second) | ~are_finite
    pairs = tf.where(tf.reshape(is_computed, [-1]))
    chosen = [_of_pairs(boxes, tf.shape(is_computed), pairs[:, 0]) for boxes in (first, second)]
    flat = tf.scatter_nd(
        pairs, _overlaps(chosen[0], chosen[1], mode), [tf.size(is_computed, tf.int64)]
    )
    return tf.ensure_shape(tf.reshape(flat, tf.shape(is_computed)), is_computed.shape)


def _of_pairs(boxes: tf.Tensor, shape_of_pairs: tf.Tensor, pairs: tf.Tensor) -> tf.Tensor:
    """One side's box in each of `pairs`, which are places in the flattened output."""
    rows = tf.reshape(boxes, [-1, boxes.shape[-1]])
    numbers = tf.reshape(tf.range(tf.shape(rows)[0]), tf.shape(boxes)[:-1])
    return tf.gather(
        rows, tf.gather(tf.reshape(tf.broadcast_to(numbers, shape_of_pairs), [-1]), pairs)
    )


def _overlaps(first: tf.Tensor, second: tf.Tensor, mode: str) -> tf.Tensor:
    a, b = rotated_boxes(first), rotated_boxes(second)
    area = shared_area(a, b)
    area += tf.where(area > 0, _area_change(a, b) + _area_change(b, a), 0)

    height = _span(a.half_z, b.z - a.z, b.half_z)
    shared = area * height.shared
    whole = a.area * a.half_z * 2
    if mode != "iof":
        whole += b.area * b.half_z * 2 - shared
    overlaps = _divide(shared, whole)
    overlaps -= tf.stop_gradient(tf.nn.relu(overlaps - 1))  # Rounding may have passed 1.
    if mode == "diou":
        (a_x, a_y), (b_x, b_y) = a.reach(a.yaw), b.reach(b.yaw)
        spans = [_span(a_x, b.x - a.x, b_x), _span(a_y, b.y - a.y, b_y)]
        if first.shape[-1] == 7:
            spans.append(height)
        diagonal = sum(span.enclosing**2 for span in spans)
        overlaps -= _divide(sum(span.shift**2 for span in spans), diagonal)
    return tf.cast(tf.where(a.is_finite & b.is_finite, overlaps, math.nan), first.dtype)


class _Span(NamedTuple):
    shared: tf.Tensor
    enclosing: tf.Tensor
    shift: tf.Tensor


def _span(reach: tf.Tensor, centre: tf.Tensor, other_reach: tf.Tensor) -> _Span:
    """Two boxes along one axis, the first centred on 0."""
    # Written with absolute values, a tie gives each of the two edges half of the gradient.
    overhang = (tf.abs(centre + other_reach - reach) + tf.abs(centre - other_reach + reach)) / 2
    meets = tf.abs(centre) < reach + other_reach
    shared = tf.where(meets, tf.nn.relu(reach + other_reach - overhang), 0)
    return _Span(shared, reach + other_reach + overhang, centre)


def _clamped(value: tf.Tensor, low: tf.Tensor | float, high: tf.Tensor | float) -> tf.Tensor:
    return tf.minimum(tf.maximum(value, low), high)


def _without_gradient(boxes: RotatedBoxes) -> RotatedBoxes:
    return RotatedBoxes(*map(tf.stop_gradient, boxes))


def shared_area(frame: RotatedBoxes, box: RotatedBoxes) -> tf.Tensor:
    """It has no gradient."""
    frame, box = _without_gradient(frame), _without_gradient(box)
    x, y = frame.in_own_frame(box.x, box.y)
    turn = box.yaw - frame.yaw
    cos, sin = tf.cos(turn), tf.sin(turn)
    # The corners, counterclockwise along a new first axis.
    ahead = tf.stack([sign * box.half_x + 0 * turn for sign in (1, 1, -1, -1)])
    left = tf.stack([sign * box.half_y + 0 * turn for sign in (-1, 1, 1, -1)])
    xs, ys = x + cos * ahead - sin * left, y + sin * ahead + cos * left
    next_xs, next_ys = (tf.concat([values[1:], values[:1]], 0) for values in (xs, ys))

    enters, leaves = (_clamped(end, -frame.half_y, frame.half_y) for end in (ys, next_ys))
    x_entering, x_leaving = (
        xs + (next_xs - xs) * _clamped(_divide(level - ys, next_ys - ys), 0, 1)
        for level in (enters, leaves)
    )
    integrals = (leaves - enters) * _mean_clamped(x_entering, x_leaving, frame.half_x)
    area = _clamped(tf.reduce_sum(integrals, 0), 0, tf.minimum(frame.area, box.area))
    return tf.where(_has_no_gap(frame, box) & _has_no_gap(box, frame), area, 0)


def _mean_clamped(start: tf.Tensor, end: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
    low, high = tf.minimum(start, end), tf.maximum(start, end)
    first, last = _clamped(low, -limit, limit), _clamped(high, -limit, limit)
    below = tf.minimum(high, -limit) - tf.minimum(low, -limit)
    above = tf.maximum(high, limit) - tf.maximum(low, limit)
    inside = last - first
    weights = below + inside + above
    total = (above - below) * limit + inside * (first + last) / 2
    return tf.where(weights == 0, first, _divide(total, weights))


def _has_no_gap(frame: RotatedBoxes, box: RotatedBoxes) -> tf.Tensor:
    """Along the axes of `frame`."""
    x, y = frame.in_own_frame(box.x, box.y)
    reach_x, reach_y = box.reach(box.yaw - frame.yaw)
    return (tf.abs(x) < reach_x + frame.half_x) & (tf.abs(y) < reach_y + frame.half_y)


def _area_change(moving: RotatedBoxes, other: RotatedBoxes) -> tf.Tensor:
    """Zeros, whose gradient to `moving` is that of the shared area.

    TensorFlow's own gradient of `shared_area` would be wrong for parallel edges.
    """
    own, other = _without_gradient(moving), _without_gradient(other)
    moved_ahead, moved_left = own.in_own_frame(moving.x, moving.y)
    longer, wider = moving.half_x - own.half_x, moving.half_y - own.half_y
    x, y = other.in_own_frame(own.x, own.y)
    cos, sin = tf.cos(own.yaw - other.yaw), tf.sin(own.yaw - other.yaw)
    change = tf.zeros_like(x)
    for normal_x, normal_y, distance, half_length, moved_outward in [
        (cos, sin, own.half_x, own.half_y, longer + moved_ahead),
        (-sin, cos, own.half_y, own.half_x, wider + moved_left),
        (-cos, -sin, own.half_x, own.half_y, longer - moved_ahead),
        (sin, -cos, own.half_y, own.half_x, wider - moved_left),
    ]:
        inside = _EdgePart(-half_length, half_length, tf.ones_like(x))
        inside = inside.cut(x + normal_x * distance, -normal_y, other.half_x)
        inside = inside.cut(y + normal_y * distance, normal_x, other.half_y)
        turned_outward = (own.yaw - moving.yaw) * (inside.low + inside.high) / 2
        change += (inside.high - inside.low) * inside.share * (moved_outward + turned_outward)
    return change


class _EdgePart(NamedTuple):
    low: tf.Tensor
    high: tf.Tensor
    share: tf.Tensor

    def cut(self, middle: tf.Tensor, slope: tf.Tensor, limit: tf.Tensor) -> "_EdgePart":
        """Keeps the part where `middle + slope * position` is within `[-limit, limit]`."""
        ends = _divide(-limit - middle, slope), _divide(limit - middle, slope)
        is_level = slope == 0
        return _EdgePart(
            tf.where(is_level, self.low, _clamped(tf.minimum(*ends), self.low, self.high)),
            tf.where(is_level, self.high, _clamped(tf.maximum(*ends), self.low, self.high)),
            tf.where(is_level, self.share * (tf.sign(limit - tf.abs(middle)) + 1) / 2, self.share),
        )
