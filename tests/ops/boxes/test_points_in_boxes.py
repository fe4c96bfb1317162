import itertools

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.stock_forms import compare
from tests.helpers import BAD_INPUT, assert_equal, data_path, needs_data
from tests.rotated_reference import first_box_of, footprints, random_rotated


@pytest.mark.parametrize("count", [0, 1, 32, 33, 500])
@pytest.mark.parametrize("origin", [(0, 0, 0), (512_000, 5_400_000, 300)])
def test_against_numpy(rng, count, origin):
    boxes = random_rotated(rng, 2, count, spread=4 + 2 * count**0.5)
    points = rng.uniform(0, 4 + 2 * count**0.5, (2, 5000, 3)) * [1, 1, 0.2] + origin
    boxes[..., :3] += origin
    expected = [first_box_of(*sample) for sample in zip(points, boxes, strict=True)]
    assert_equal(tso.points_in_boxes(points, boxes), expected)
    assert_equal(tso.points_in_boxes(points[1], boxes[1]), expected[1])


def test_a_footprint_holds_any_height(rng):
    boxes, points = random_rotated(rng, 9), rng.uniform(0, 6, (500, 3)).astype(np.float32)
    boxes[:, 5] = 1000
    expected = first_box_of(points.astype(np.float64), boxes)
    assert_equal(tso.points_in_boxes(points, footprints(boxes)), expected)
    assert_equal(tso.points_in_boxes(points[:, :2], footprints(boxes)), expected)


def test_faces_are_inside():
    corners = np.array(list(itertools.product([-1, 3], [1, 3], [2.5, 3.5])))
    box = [[1, 2, 3, 4, 2, 1, 0]]
    assert_equal(tso.points_in_boxes(corners, box), [0] * 8)
    assert_equal(tso.points_in_boxes(corners + 1e-12 * (corners - [1, 2, 3]), box), [-1] * 8)


def test_padding():
    boxes = [[0] * 7, [np.nan] * 7, [0, 0, 0, 1, -1, 1, 0], [0, 0, 0, 1, 1, 1, 0]]
    points = [[0, 0, 0], [np.nan, 0, 0], [0, 0, np.nan], [0, np.inf, 0]]
    assert_equal(tso.points_in_boxes(points, boxes), [3, -1, -1, -1])


@pytest.mark.parametrize("columns", [5, 7])
def test_an_infinite_size_holds_what_a_huge_one_does(rng, columns):
    boxes = random_rotated(rng, 8, 2)
    boxes[:, 0, 3:6][np.array(list(itertools.product([False, True], repeat=3)))] = np.inf
    boxes[::2, 0, 6] = 0
    points = rng.uniform(-3, 9, (8, 300, 3))
    huge = np.minimum(boxes, 1e6)
    if columns == 5:
        boxes, huge[..., 5] = footprints(boxes), 1e6
    expected = np.array(list(map(first_box_of, points, huge)))
    points[:, 0, 0], points[:, 1, 1], expected[:, :2] = np.inf, np.nan, -1
    assert_equal(tso.points_in_boxes(points, boxes), expected)
    compare(tso.points_in_boxes, [tf.constant(points), tf.constant(boxes)])


def test_an_infinite_centre_or_a_size_of_minus_infinity_holds_nothing():
    boxes = np.float64([[0, 0, 0, np.inf, np.inf, np.inf, 0]] * 6)
    boxes[range(5), [0, 2, 6, 5, 5]] = np.inf, -np.inf, np.inf, -np.inf, np.nan
    points = np.float64([[1, 2, 3], [0, 0, np.inf]])
    assert_equal(tso.points_in_boxes(points, boxes), [5, -1])
    compare(tso.points_in_boxes, [tf.constant(points), tf.constant(boxes)])


def test_much_padding_costs_little():
    """To try every pair would take minutes."""
    points, boxes = np.zeros((100_000, 3)), np.zeros((200_000, 7))
    boxes[0] = 5, 5, 5, 1, 1, 1, 0
    points[9] = 5
    assert_equal(tso.points_in_boxes(points, boxes), np.where(points[:, 0], 0, -1))
    compare(tso.points_in_boxes, [tf.constant(points), tf.constant(boxes)])


def test_empty_lists():
    assert_equal(tso.points_in_boxes([[0, 0, 0]], []), [-1])
    assert tso.points_in_boxes([], [[1] * 7]).shape == (0,)


@needs_data
def test_the_counts_that_argoverse_publishes():
    sweep = np.load(data_path("boxes/argoverse_sweep.npz"))
    points = sweep["points"][:, :3]
    # There a point in two boxes counts for both, so each box is asked on its own.
    counts = [np.sum(tso.points_in_boxes(points, box[None]) == 0) for box in sweep["boxes"]]
    assert_equal(counts, sweep["published_points_inside"])


@pytest.mark.parametrize(
    ("points", "boxes", "message"),
    [
        ((9, 4), (2, 7), "`points` must be x, y and z"),
        ((9, 2), (2, 7), "`points` must be x, y and z"),
        ((9, 3), (2, 4), "5 or 7 numbers"),
        ((2, 9, 3), (2, 7), "a set of boxes for each cloud"),
        ((2, 9, 3), (3, 2, 7), "a set of boxes for each cloud"),
        ((3,), (2, 7), "`points` must have shape"),
    ],
)
def test_bad_input_is_named(points, boxes, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.points_in_boxes(np.ones(points), np.ones(boxes))
