import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_close,
    assert_equal,
    check_gradients,
    golden_cases,
    normal,
    numbers,
    random_boxes,
    with_gradients,
)

MODES = ["iou", "iof", "giou", "diou", "ciou"]
every_mode = pytest.mark.parametrize("mode", MODES)
DEGENERATE = np.float32([[5, 5, 5, 5], [-1, -1, -1, -1], [0, 1, 2, -1], [3, 3, 1, 1], [0, 0, 0, 4]])


@golden_cases("bbox_overlaps")
def test_mmcv_recordings(case):
    for mode, offset, aligned in itertools.product(["iou", "iof"], [0, 1], [False, True]):
        suffix = "_aligned" * aligned
        boxes = case["boxes1"], case[f"boxes2{suffix}"]
        ours, theirs = (
            tso.bbox_overlaps(*boxes, mode, aligned, offset),
            case[f"{mode}_offset{offset}{suffix}"],
        )
        # mmcv gives NaN for 0 / 0, and lets an inverted box have an area. We give 0 for both.
        first, second = ((b[:, 2:] - b[:, :2] + offset >= 0).all(1) for b in boxes)
        comparable = ~np.isnan(theirs) & (first & second if aligned else np.outer(first, second))
        assert_close(ours, np.where(comparable, theirs, 0))


def test_mmcv_examples():
    first, second = [[1, 1, 3, 4], [2, 2, 3, 4], [7, 7, 8, 8]], [[0, 2, 2, 5], [2, 1, 3, 3]]
    assert_close(
        tso.bbox_overlaps(first, second, offset=1), [[1 / 3, 1 / 2], [1 / 5, 1 / 2], [0, 0]]
    )
    assert_close(tso.bbox_overlaps(first[:2], second, "iou", True, 1), [1 / 3, 1 / 2])
    row = [[x, 0, x + 1, 3] for x in (4, 3, 2, 1)]
    assert_close(tso.bbox_overlaps([[0, 0, 3, 3]], row, offset=1), [[0, 1 / 5, 1 / 2, 1 / 2]])
    boxes = np.array([10, 10, 30, 30]) + np.arange(1000)[:, None]
    assert_close(tso.bbox_overlaps(boxes, boxes + 10, aligned=True), [1 / 7] * 1000)


def test_the_extended_modes_by_hand_and_by_keras(rng):
    square, bar = [[0, 0, 2, 2]], [[3, 0, 4, 2]]
    assert_close(tso.bbox_overlaps(square, bar, "giou"), [[-2 / 8]])
    assert_close(tso.bbox_overlaps(square, bar, "diou"), [[-(2.5**2) / 20]])
    boxes = random_boxes(rng, 2, 50)
    expected = keras.utils.bounding_boxes.compute_ciou(boxes[0], boxes[1], "xyxy")
    assert_close(tso.bbox_overlaps(boxes[0], boxes[1], "ciou", True), expected)


@every_mode
@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize(("aligned", "offset"), [(False, 0), (False, 1), (True, 0), (True, 1)])
def test_values_and_gradients_in_every_dtype(rng, mode, aligned, offset, dtype):
    boxes = [random_boxes(rng, count, dtype=dtype) for count in (37, 37 if aligned else 21)]
    expected = reference.overlaps(*map(numbers, boxes), mode, aligned, offset)
    upstream = normal(rng, expected.shape, dtype)

    def function(a, b):
        return tso.bbox_overlaps(a, b, mode, aligned, offset)

    output, grads = with_gradients(function, boxes, upstream)
    assert output.dtype == dtype
    assert_close(output, expected)
    if dtype == tf.float64:
        check_gradients(function, boxes)
    else:
        _, exact = with_gradients(function, map(numbers, boxes), upstream)
        tf.nest.map_structure(assert_close, grads, exact)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((3,), (3,)),
        ((), (3,)),
        ((2, 1), (3,)),
        ((2, 1, 4), (1, 3, 4)),
        ((1, 2, 3, 1), (2, 1, 1, 2)),
        ((900,), (900,)),
    ],
    ids=str,
)
def test_batch_axes_broadcast(rng, first, second, aligned):
    boxes = [
        random_boxes(rng, *first, 3, dtype=tf.float64),
        random_boxes(rng, *second, 3 if aligned else 5, dtype=tf.float64),
    ]
    assert_close(
        tso.bbox_overlaps(*boxes, "giou", aligned), reference.overlaps(*boxes, "giou", aligned)
    )
    check_gradients(lambda a, b: tso.bbox_overlaps(a, b, "giou", aligned), boxes)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [(1, 1), (9, 255), (33, 256), (70, 257), (3, 4097), (40, 9000), (9000, 3), (9000, None)],
)
def test_sizes_around_the_tiles(rng, rows, columns):
    boxes, aligned = (
        [random_boxes(rng, n, dtype=tf.float64) for n in (rows, columns or rows)],
        not columns,
    )
    assert_close(
        tso.bbox_overlaps(*boxes, "diou", aligned), reference.overlaps(*boxes, "diou", aligned)
    )

    # Summing one pair at a time takes another path through the kernel.
    def tiled(a, b):
        a, b = (a, b) if aligned else (a[:, None, None], b[None, :, None])
        return tso.bbox_overlaps(a, b, "diou", True)

    _, grads = with_gradients(lambda a, b: tso.bbox_overlaps(a, b, "diou", aligned), boxes, np.ones)
    tf.nest.map_structure(assert_close, grads, with_gradients(tiled, boxes, np.ones)[1])


def test_the_gradient_from_a_million_partners_does_not_drift():
    box, partner = np.float32([[0, 0, 2, 3]]), np.float32([[1, 1, 3.3, 4]])
    once, many = (
        with_gradients(tso.bbox_overlaps, [box, np.tile(partner, (count, 1))], np.ones)[1][0]
        for count in (1, 10**6)
    )
    assert_close(many, numbers(once) * 10**6)


def test_half_boxes_do_not_overflow():
    boxes = tf.constant([[0, 0, 300, 300], [0, 0, 300, 150]], tf.float16)
    assert_equal(tso.bbox_overlaps(boxes[:1], boxes), [[1, 0.5]])


@every_mode
@pytest.mark.parametrize("offset", [0, 1])
def test_degenerate_boxes_give_finite_results(rng, mode, offset):
    boxes = np.vstack([DEGENERATE, random_boxes(rng, 3)])
    output, grads = with_gradients(
        lambda a, b: tso.bbox_overlaps(a, b, mode, offset=offset), [boxes, boxes], np.ones
    )
    assert_close(output, reference.overlaps(boxes, boxes, mode, offset=offset))
    assert np.isfinite(grads).all()
    assert_equal(tso.bbox_overlaps(DEGENERATE, DEGENERATE, mode, True), np.zeros(5))


@every_mode
def test_nan_spoils_only_its_own_pairs(mode):
    boxes = np.float32([[0, 0, 1, 1]] * 5)
    boxes[range(4), range(4)] = np.nan
    expected = np.full((5, 5), np.nan)
    expected[4, 4] = 1
    assert_equal(tso.bbox_overlaps(boxes, boxes, mode), expected)


@pytest.mark.parametrize("mode", ["iou", "giou", "diou", "ciou"])
def test_a_perfect_match_has_no_gradient(rng, mode):
    boxes = random_boxes(rng, 9)
    _, grads = with_gradients(
        lambda a, b: tso.bbox_overlaps(a, b, mode, True), [boxes, boxes + 0], np.ones
    )
    np.testing.assert_allclose(grads, 0, atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "aligned", "shape"),
    [
        ((2,), (3,), False, (2, 3)),
        ((0,), (3,), False, (0, 3)),
        ((2,), (0,), False, (2, 0)),
        ((0,), (0,), True, (0,)),
        ((0, 2), (3,), False, (0, 2, 3)),
    ],
)
def test_box_counts(first, second, aligned, shape):
    boxes = [tf.ones([*first, 4]), tf.ones([*second, 4])]
    output, grads = with_gradients(
        lambda a, b: tso.bbox_overlaps(a, b, aligned=aligned), boxes, np.ones
    )
    assert output.shape == shape
    tf.nest.map_structure(lambda grad, box: assert_equal(grad, box * 0), grads, boxes)


def test_lists_integers_and_mixed_dtypes():
    assert tso.bbox_overlaps([], [[0, 0, 1, 1]]).shape == (0, 1)
    far = np.array([[0, 0, 0.2, 0.2], [0, 0, 0.2, 0.1]]) + [512000, 5400000] * 2
    assert_close(tso.bbox_overlaps(far[:1].tolist(), far.tolist()), [[1, 0.5]])
    unit = np.array([[0, 0, 1, 1]])
    for first, second, result in [
        ("int32", "int64", "float32"),
        ("float16", "int32", "float16"),
        ("float32", "int32", "float32"),
        ("float32", "float64", "float64"),
        ("float16", "bfloat16", "float32"),
    ]:
        output = tso.bbox_overlaps(tf.cast(unit, first), tf.cast(unit, second))
        assert (output.dtype, float(output[0, 0])) == (result, 1)


@pytest.mark.parametrize(
    ("first", "second", "aligned", "shape"),
    [
        ([5, 4], [None, 4], False, [5, None]),
        ([None, 4], [7, None], True, [7]),
        ([None, 1, 5, 4], [3, 7, 4], False, [None, 3, 5, 7]),
        ([None, 5, 4], [2, 7, 4], False, [2, 5, 7]),
        (None, [7, 4], False, None),
    ],
)
def test_static_shapes(first, second, aligned, shape):
    function = tf.function(lambda a, b: tso.bbox_overlaps(a, b, aligned=aligned))
    traced = function.get_concrete_function(tf.TensorSpec(first), tf.TensorSpec(second))
    assert repr(traced.output_shapes) == repr(tf.TensorShape(shape))


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "settings", "message"),
    [
        ([2, 4], [3, 4], {"aligned": True}, "`aligned`.*2 and 3"),
        ([2, 5], [3, 4], {}, r"`boxes1` must have shape.*2, ?5"),
        ([2, 4], [4], {}, r"`boxes2` must have shape.*has .4."),
        ([2, 1, 4], [3, 1, 4], {}, r"must broadcast.*2, ?1, ?4.*3, ?1, ?4"),
        ([2, 4], [3, 4], {"mode": "area"}, "`mode`.*'area'"),
        ([2, 4], [3, 4], {"offset": 2}, "`offset`.*2"),
    ],
)
def test_bad_input_is_named(first, second, settings, message, traced):
    with pytest.raises(BAD_INPUT, match=message):
        (tf.function(tso.bbox_overlaps) if traced else tso.bbox_overlaps)(
            tf.ones(first), tf.ones(second), **settings
        )
