import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.stock_forms import compare
from tests.gpu import fake_gpu
from tests.helpers import BAD_INPUT, DTYPES, assert_equal, random_boxes, run_forked
from tests.rotated_reference import footprints, random_rotated, suppress

SQUARE = [0.0, 0, 2, 2, 0]


def scene(rng, count, columns):
    """Boxes, and the matrix of their IoUs."""
    if columns == 4:
        boxes = random_boxes(rng, count, dtype=tf.float64).numpy()
        boxes += np.tile(rng.uniform(0, 2 * count**0.5, (count, 2)), 2)
        return boxes, tso.bbox_overlaps(boxes, boxes).numpy()
    boxes = random_rotated(rng, count, columns=columns, spread=count**0.5)
    return boxes, tso.rotated_overlaps(footprints(boxes), footprints(boxes)).numpy()


@pytest.mark.parametrize("columns", [4, 5, 7])
@pytest.mark.parametrize(("count", "threshold"), [(1, 0.5), (33, 0.0), (300, 0.7), (1100, 0.1)])
def test_against_tensorflow(rng, columns, count, threshold):
    boxes, ious = scene(rng, count, columns)
    scores = rng.standard_normal(count, np.float32)
    expected = tf.image.non_max_suppression_overlaps(
        ious.astype(np.float32), scores, count, threshold
    )
    kept = tso.nms(boxes, scores, threshold)
    assert kept.dtype == tf.int64
    assert_equal(kept, expected)


@pytest.mark.parametrize("columns", [4, 7])
@pytest.mark.parametrize("max_output", [None, 0, 7, 10**12])
def test_a_batch_by_class_with_tied_scores(rng, columns, max_output):
    boxes, ious = zip(*(scene(rng, 90, columns) for _ in range(4)), strict=True)
    scores = rng.integers(-5, 5, (4, 90))
    scores[2] = -9
    classes = rng.choice([-1, 0, 2**60, 2**60 + 1], (4, 90))
    kept = tso.nms(boxes, scores, 0.1, classes=classes, score_threshold=-3, max_output=max_output)
    rows = [
        [k for k in suppress(ious[b], scores[b], 0.1, classes[b]) if scores[b, k] > -3][:max_output]
        for b in range(4)
    ]
    width = max(map(len, rows))
    assert kept.numpy().tolist() == [row + [-1] * (width - len(row)) for row in rows]


def test_a_removed_box_removes_nothing():
    chain = [[x, 0, 2, 2, 0] for x in (0, 1, 2)]
    assert_equal(tso.nms(chain, [3, 2, 1], 0.2), [0, 2])


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_iou_at_the_threshold_is_not_above_it(dtype):
    boxes = tf.cast([[0, 0, 10, 1, 0], [0, 0, 1, 1, 0]], dtype)
    assert_equal(tso.nms(boxes, [1, 2], 0.1), [1, 0])
    assert_equal(tso.nms(boxes, [1, 2], 0.0999), [1])
    assert_equal(tso.nms(tf.cast([SQUARE, SQUARE], dtype), [1, 1], 1), [0, 1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_score_at_the_threshold_is_not_above_it(dtype):
    scores = tf.cast(np.array([0.1, 0.3, 0.4]), dtype)
    assert_equal(tso.nms([SQUARE] * 3, scores, 1, score_threshold=0.1), [2, 1])
    assert_equal(tso.nms([SQUARE] * 3, scores, 1, score_threshold=0.3), [2])


def test_scores_of_every_kind():
    scores = [-0.0, np.nan, -np.inf, 0.0, np.inf, 1 + 1e-12, 1, 1 + 2e-12, -1]
    assert_equal(tso.nms([SQUARE] * 9, scores, 1), [4, 7, 5, 6, 0, 3, 8, 2])


@pytest.mark.parametrize("box", [[0.0, 0, 2, 2], SQUARE, [0.0, 0, 0, 2, 2, 2, 0]])
def test_a_box_with_nan_is_never_kept_and_removes_nothing(box):
    boxes = np.where(np.eye(len(box) + 1, len(box)), np.nan, box)
    assert_equal(tso.nms(boxes, np.ones(len(boxes)), 0.5), [len(box)])


def test_infinite_and_empty_boxes():
    endless = [-np.inf, -np.inf, np.inf, np.inf]
    assert_equal(
        tso.nms([endless, endless, [0, 0, 1, 1], [3, 3, 2, 2]], [4, 3, 2, 1], 0), [0, 2, 3]
    )
    assert_equal(
        tso.nms([[0, 0, np.inf, 1, 0], [0] * 5, [0] * 5, SQUARE], [4, 3, 2, 1], 0), [1, 2, 3]
    )


@pytest.mark.parametrize(
    ("box", "padding", "threshold"),
    [
        ([-1, -1, 1, 1], [0, 0, 0, 0], 0.0),
        ([-1, -1, 1, 1], [0, 0, 0, np.inf], 0.5),
        ([0, 0, 0, 2, 2, 2, 0], [0, 0, 0, 3, -1, 1, 0], 0.5),
        (SQUARE, SQUARE, 1.0),
    ],
)
def test_boxes_that_can_remove_nothing_are_not_compared(box, padding, threshold):
    """To compare every pair of them would take minutes."""
    count = 3000 if fake_gpu.IS_ACTIVE else 400_000
    boxes = np.tile(np.float64(padding), (count, 1))
    boxes[[5, 2000]] = box
    scores = -np.arange(count, dtype=np.float64)
    expected = np.delete(np.arange(count), [2000] if threshold < 1 else [])
    assert_equal(tso.nms(boxes, scores, threshold), expected)
    assert_equal(tso.nms(boxes, scores, threshold, max_output=2100), expected[:2100])
    compare(lambda *x: tso.nms(*x, threshold), [tf.constant(boxes), tf.constant(scores)])


def test_map_coordinates(rng):
    boxes, ious = scene(rng, 200, 5)
    scores = rng.random(200)
    moved = boxes + np.array([512_000, 5_400_000, 0, 0, 0])
    assert_equal(tso.nms(moved.tolist(), scores, 0.3), suppress(ious, scores, 0.3))


def test_empty_input():
    assert tso.nms([], [], 0.5, classes=[]).shape == (0,)
    assert tso.nms(np.zeros((3, 0, 7)), np.zeros((3, 0)), 0.5).shape == (3, 0)
    assert tso.nms(np.zeros((0, 3, 7)), np.zeros((0, 3)), 0.5).shape == (0, 0)


def test_settings_may_be_tensors():
    @tf.function(
        input_signature=[
            tf.TensorSpec([None, None, 5]),
            tf.TensorSpec([]),
            tf.TensorSpec([], tf.int32),
        ]
    )
    def keep(boxes, threshold, most):
        return tso.nms(boxes, boxes[..., 0], threshold, score_threshold=threshold, max_output=most)

    assert keep.get_concrete_function().output_shapes.as_list() == [None, None]
    assert_equal(keep([[[9.0 * x, 0, 2, 2, 0] for x in range(4)]], 0.5, 2), [[3, 2]])


MANY_BOXES = """
import numpy as np, tf_sparse_ops as tso
from tests.helpers import process_bytes
places = np.indices((250, 200)).reshape(2, -1).T * 6.0
cars = np.column_stack([places, np.tile([4.0, 2, 1], (len(places), 1))])
boxes, scores = np.concatenate([cars + 0.01, cars]), np.repeat([0.5, 0.9], len(cars))
tso.nms(boxes[:9], scores[:9], 0.5)
before = process_bytes("VmHWM")
assert tso.nms(boxes, scores, 0.5).numpy().tolist() == list(range(50_000, 100_000))
print(process_bytes("VmHWM") - before)
"""


@pytest.mark.skipif(fake_gpu.IS_ACTIVE, reason="it measures the CPU's kernel")
def test_100_000_boxes_take_little_memory():
    assert int(run_forked("-c", MANY_BOXES, CUDA_VISIBLE_DEVICES="")) < 60e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": np.ones((2, 6))}, "where C is 4, 5 or 7"),
        ({"scores": np.ones((2, 1))}, r"`scores` must have shape \[2\]"),
        ({"classes": [0]}, r"`classes` must have shape \[2\]"),
        ({"classes": [0.5, 1]}, "`classes` must be integers"),
        ({"iou_threshold": 50}, "`iou_threshold` must be from 0 to 1"),
        ({"iou_threshold": np.nan}, "`iou_threshold` must be from 0 to 1"),
        ({"score_threshold": np.nan}, "`score_threshold` must be a number"),
        ({"max_output": -1}, "`max_output` must be at least 0"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.nms(**{"boxes": [SQUARE] * 2, "scores": [1, 2], "iou_threshold": 0.5, **change})
