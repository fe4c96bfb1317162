"""The kernels on boxes against the references."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put
from checks import TOLERANCE, assert_close, assert_equal, every_dtype

from tests import reference, rotated_reference
from tests.rotated_reference import random_rotated


def check_overlaps(rng, oracle, host, mode, aligned, dtype):
    """The values, and each side's gradient along a random direction."""
    boxes, expected = list(map(put, host)), oracle(*host, mode, aligned)
    assert_close(gpu.overlaps(*boxes, mode, aligned, None, 0), expected, dtype)

    upstream = rng.standard_normal(expected.shape).astype(dtype)
    for side in (0, 1):
        grad = get(gpu.overlaps(*boxes, mode, aligned, put(upstream), side)).astype(np.float64)
        step = 1e-7 * rng.standard_normal(grad.shape)
        ends = []
        for sign in (1, -1):
            moved = [values.astype(np.float64) for values in host]
            moved[side] += sign * step
            ends.append(oracle(*moved, mode, aligned))
        slope = np.sum((ends[0] - ends[1]) / 2 * upstream.astype(np.float64))
        bound = max(TOLERANCE[dtype], 1e-6) * np.abs(grad * step).sum()
        assert np.sum(grad * step) == pytest.approx(slope, abs=bound)


@every_dtype
@pytest.mark.parametrize(
    ("mode", "first", "second", "aligned"),
    [
        ("iou", (15,), (257,), False),
        ("iof", (16,), (1,), False),
        ("giou", (2, 1, 17), (3, 9), False),
        ("diou", (2, 33), (33,), True),
        ("ciou", (33,), (8,), False),
    ],
)
def test_overlaps(rng, mode, first, second, aligned, dtype):
    host = [
        (rng.uniform(0, 4, (*shape, 4)) + np.array([0, 0, 5, 5])).astype(dtype)
        for shape in (first, second)
    ]
    check_overlaps(rng, reference.overlaps, host, mode, aligned, dtype)


@pytest.mark.parametrize(
    ("mode", "first", "second", "aligned", "columns", "dtype"),
    [
        ("iou", (2, 1, 3), (2, 5), False, 7, "float64"),
        ("iof", (9,), (2,), False, 5, "float16"),
        ("iou", (2,), (9,), False, 5, "bfloat16"),
        ("diou", (5, 4), (4,), True, 7, "float32"),
    ],
)
def test_rotated_overlaps(rng, mode, first, second, aligned, columns, dtype):
    host = [random_rotated(rng, *shape, columns=columns).astype(dtype) for shape in (first, second)]
    check_overlaps(rng, rotated_reference.overlaps, host, mode, aligned, dtype)


@pytest.mark.parametrize(
    ("count", "most", "columns"),
    [(1, 1, 4), (32, 32, 5), (33, 5, 4), (1024, 1024, 4), (1100, 1100, 5)],
)
def test_nms(rng, count, most, columns):
    """Footprints with no yaw have the overlaps of their corners."""
    centres, sizes = rng.uniform(0, count**0.5, (2, count, 2)), rng.uniform(1, 5, (2, count, 2))
    sizes[:, 3::7] = 0  # Padding.
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)
    boxes = (
        corners if columns == 4 else np.concatenate([centres, sizes, np.zeros((2, count, 1))], -1)
    )
    scores, classes = rng.integers(-50, 50, (2, count)) / 7, rng.integers(0, 2, (2, count))
    kept = get(gpu.nms(put(boxes), put(scores), put(classes), 0.2, most))
    for sample, row in enumerate(kept.tolist()):
        ious = reference.overlaps(corners[sample], corners[sample])
        expected = rotated_reference.suppress(ious, scores[sample], 0.2, classes[sample])[:most]
        assert row == expected + [-1] * (len(row) - len(expected))


@pytest.mark.parametrize("count", [0, 9])
def test_points_in_boxes(rng, count):
    points, boxes = rng.uniform(0, 6, (2, 300, 3)) * [1, 1, 0.3], random_rotated(rng, 2, count)
    boxes[0, 6:], boxes[:, 2:3] = 0, 0  # Padding.
    boxes[:, 4:5, 5] = np.inf
    expected = list(map(rotated_reference.first_box_of, points, np.minimum(boxes, 1e6)))
    assert_equal(gpu.points_in_boxes(put(points), put(boxes)), expected)
