"""Rotated boxes in exact rational arithmetic, by clipping polygons.

It shares no code or method with the product. Only a yaw's cosine and sine are rounded, to float64.
"""

import math
from fractions import Fraction

import numpy as np


def random_rotated(rng, *shape, columns=7, spread=6.0):
    """With the default spread, about half of all pairs overlap."""
    centres = rng.uniform(0, spread, (*shape, 3)) * [1, 1, 0.2]
    boxes = np.concatenate(
        [centres, rng.uniform(1, 5, (*shape, 3)), rng.uniform(-7, 7, (*shape, 1))], -1
    )
    return boxes if columns == 7 else footprints(boxes)


def footprints(boxes):
    return boxes if boxes.shape[-1] == 5 else boxes[..., [0, 1, 3, 4, 6]]


def _exact(box):
    """Its footprint's corners, counterclockwise, and its bottom and top."""
    numbers = [Fraction(float(number)) for number in box]
    x, y, z, dx, dy, dz, yaw = (
        numbers if len(box) == 7 else [*numbers[:2], 0, *numbers[2:4], 1, numbers[4]]
    )
    dx, dy, dz = (max(Fraction(size), Fraction(0)) / 2 for size in (dx, dy, dz))
    cos, sin = Fraction(math.cos(yaw)), Fraction(math.sin(yaw))
    corners = [(dx, -dy), (dx, dy), (-dx, dy), (-dx, -dy)]
    return [(x + cos * a - sin * b, y + sin * a + cos * b) for a, b in corners], z - dz, z + dz


def _edges(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def _area(polygon):
    return sum(p[0] * q[1] - p[1] * q[0] for p, q in _edges(polygon)) / 2


def _clipped(polygon, window):
    """Sutherland and Hodgman's method."""
    for start, end in _edges(window):
        along = end[0] - start[0], end[1] - start[1]
        depths = {p: along[0] * (p[1] - start[1]) - along[1] * (p[0] - start[0]) for p in polygon}
        kept = []
        for p, q in _edges(polygon):
            if depths[p] >= 0:
                kept.append(p)
            if depths[p] * depths[q] < 0:
                share = depths[p] / (depths[p] - depths[q])
                kept.append((p[0] + share * (q[0] - p[0]), p[1] + share * (q[1] - p[1])))
        polygon = kept
    return polygon


def overlap(first, second, mode="iou"):
    (a, a_low, a_high), (b, b_low, b_high) = _exact(first), _exact(second)
    volumes = _area(a) * (a_high - a_low), _area(b) * (b_high - b_low)
    height = max(min(a_high, b_high) - max(a_low, b_low), 0)
    shared = _area(_clipped(a, b)) * height if min(volumes) > 0 else 0
    whole = volumes[0] if mode == "iof" else sum(volumes) - shared
    value = shared / whole if whole else 0
    if mode == "diou":
        spans = [[[corner[axis] for corner in box] for box in (a, b)] for axis in (0, 1)]
        if len(first) == 7:
            spans.append([[a_low, a_high], [b_low, b_high]])
        diagonal = sum((max(p + q) - min(p + q)) ** 2 for p, q in spans)
        distance = sum((sum(p) / len(p) - sum(q) / len(q)) ** 2 for p, q in spans)
        value -= distance / diagonal if diagonal else 0
    return float(value)


def overlaps(boxes1, boxes2, mode="iou", aligned=False):
    first, second = (np.asarray(boxes).astype(np.float64) for boxes in (boxes1, boxes2))
    if not aligned:
        first, second = first[..., :, None, :], second[..., None, :, :]
    first, second = np.broadcast_arrays(first, second)
    values = [overlap(first[at], second[at], mode) for at in np.ndindex(first.shape[:-1])]
    return np.reshape(values, first.shape[:-1])


def suppress(ious, scores, threshold, classes=None):
    """Non-maximum suppression on a matrix of overlaps."""
    kept = []
    for box in np.argsort(-scores, kind="stable"):
        rivals = [k for k in kept if classes is None or classes[k] == classes[box]]
        if not np.any(ious[rivals, box] > threshold):
            kept.append(int(box))
    return kept


def first_box_of(points, boxes):
    """In float64, for volumes."""
    found = np.full(len(points), -1)
    for index, (x, y, z, dx, dy, dz, yaw) in reversed(list(enumerate(boxes))):
        local = ((points[:, 0] - x) + 1j * (points[:, 1] - y)) * np.exp(-1j * yaw)
        places = np.abs([local.real, local.imag, points[:, 2] - z]).T
        found[np.all(2 * places <= [dx, dy, dz], 1)] = index
    return found
