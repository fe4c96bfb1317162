import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import rotated_reference as exact
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_close,
    assert_equal,
    check_gradients,
    data_path,
    needs_data,
    numbers,
    only_on_the_cpu,
    with_gradients,
)
from tests.helpers.awkward_boxes import awkward_pairs
from tests.rotated_reference import random_rotated

every_mode = pytest.mark.parametrize("mode", ["iou", "iof", "diou"])
both_forms = pytest.mark.parametrize("columns", [5, 7])
CAR = [1.0, 2.0, 0.5, 4.0, 2.0, 1.5, 0.3]


@every_mode
@both_forms
@pytest.mark.parametrize(
    ("first", "second", "aligned"), [((2, 1, 3), (2, 9), False), ((2, 17), (17,), True)]
)
def test_against_exact_clipping(rng, mode, columns, first, second, aligned):
    a, b = (random_rotated(rng, *shape, columns=columns) for shape in (first, second))
    assert_close(tso.rotated_overlaps(a, b, mode, aligned), exact.overlaps(a, b, mode, aligned))


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype(rng, dtype):
    a, b = (tf.cast(random_rotated(rng, 6), dtype) for _ in range(2))
    overlaps, grads = with_gradients(tso.rotated_overlaps, [a, b], np.ones)
    _, wide_grads = with_gradients(tso.rotated_overlaps, [numbers(a), numbers(b)], np.ones)
    assert overlaps.dtype == dtype
    assert_close(overlaps, exact.overlaps(numbers(a), numbers(b)))
    for grad, wide in zip(grads, wide_grads, strict=True):
        assert_close(grad, wide)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("origin", [(0, 0), (512_000, 5_400_000)], ids=["near", "on a map"])
def test_awkward_pairs_against_exact_clipping(seed, origin):
    a, b = awkward_pairs(np.random.default_rng(seed), 150, origin)
    expected = exact.overlaps(a, b, aligned=True)
    for pair in ([a, b], [b, a]):
        ious, grads = with_gradients(
            lambda *x: tso.rotated_overlaps(*x, aligned=True), pair, np.ones
        )
        np.testing.assert_allclose(ious, expected, rtol=0, atol=1e-11)
        assert np.all((ious >= 0) & (ious <= 1))
        assert np.isfinite(grads).all()
        assert_equal(np.diag(tso.rotated_overlaps(*pair)), ious)


@pytest.mark.parametrize("count", [1, 15, 16, 17, 2047, 2049])
def test_skipping_far_pairs_changes_nothing(rng, count):
    a, b = random_rotated(rng, 5, spread=20), random_rotated(rng, count, spread=20)
    every_pair = tso.rotated_overlaps(np.repeat(a[:, None], count, 1), b, aligned=True)
    assert_equal(tso.rotated_overlaps(a, b), every_pair)


@only_on_the_cpu
def test_an_output_that_is_too_large_for_the_cache(rng):
    a, b = random_rotated(rng, 1500, spread=90), random_rotated(rng, 2101, spread=90)
    parts = [tso.rotated_overlaps(part, b) for part in np.split(a, 3)]
    assert_equal(tso.rotated_overlaps(a, b), np.concatenate(parts))


@needs_data
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pairs_that_other_libraries_get_wrong(dtype):
    table = np.genfromtxt(data_path("boxes/reported.csv"), delimiter=",", names=True)
    a, b = (
        np.column_stack([table[name] for name in table.dtype.names if name.startswith(side)])
        for side in ("a_", "b_")
    )
    cases = [(a, b, table[f"iou_{dtype.__name__}"])]
    families = np.load(data_path("boxes/families.npz"))
    for family in ("generic", "identical", "turned_pi", "longer", "slid"):
        cases.append([families[f"{family}/{part}"] for part in ("a", "b", "iou")])
    for a, b, expected in cases:
        ious = tso.rotated_overlaps(a.astype(dtype), b.astype(dtype), aligned=True)
        np.testing.assert_allclose(
            ious, expected, rtol=0, atol=1e-4 if dtype == np.float32 else 1e-8
        )


@every_mode
@both_forms
@pytest.mark.parametrize(
    ("first", "second", "aligned"), [((2, 1, 3), (2, 9), False), ((2, 7), (7,), True)]
)
def test_gradients(rng, mode, columns, first, second, aligned):
    sets = [random_rotated(rng, *shape, columns=columns) for shape in (first, second)]
    check_gradients(lambda a, b: tso.rotated_overlaps(a, b, mode, aligned), sets)


@every_mode
def test_gradients_of_parallel_boxes(rng, mode):
    a, b = random_rotated(rng, 2, 20)
    b[:, 6] = a[:, 6]
    check_gradients(lambda a, b: tso.rotated_overlaps(a, b, mode, True), [a, b])


@pytest.mark.parametrize("mode", ["iou", "diou"])
def test_equal_boxes_cannot_do_better(rng, mode):
    boxes = random_rotated(rng, 50)
    values, grads = with_gradients(
        lambda a, b: tso.rotated_overlaps(a, b, mode, True), [boxes, boxes], np.ones
    )
    assert_equal(values, np.ones(50))
    np.testing.assert_allclose(grads, 0, atol=1e-14)


@every_mode
def test_padding_flat_and_touching_boxes(mode):
    boxes = np.array(
        [[0.0] * 7, [0, 0, 0, 2, -1, 2, 1], [0, 0, 0, 2, 2, 0, 0], [2, 0, 0, 2, 2, 2, 0]]
    )
    cube = np.array([[0.0, 0, 0, 2, 2, 2, 0]])
    for sets in ([boxes, cube], [cube, boxes], [boxes[:3], boxes[:3]]):
        values, grads = with_gradients(lambda a, b: tso.rotated_overlaps(a, b, mode), sets, np.ones)
        assert_close(values, exact.overlaps(*sets, mode))
        assert all(np.isfinite(grad).all() for grad in grads)


def test_diou_draws_distant_boxes_together():
    far = np.add([CAR], [30, 0, 0, 0, 0, 0, 0])
    _, (grad, _) = with_gradients(
        lambda a, b: tso.rotated_overlaps(a, b, "diou"), [np.array([CAR]), far], np.ones
    )
    assert grad[0, 0] > 0


@every_mode
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_number_that_is_not_finite_gives_nan_and_no_gradient(mode, bad):
    spoiled = np.where(np.eye(7), bad, CAR)
    others = np.add(CAR, [[0.5] * 7, [900, 900, 0, 0, 0, 0, 0]])
    for sets in ([spoiled, others], [others, spoiled]):
        values, grads = with_gradients(lambda a, b: tso.rotated_overlaps(a, b, mode), sets, np.ones)
        assert np.isnan(values).all()
        assert not any(np.any(grad) for grad in grads)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_lists_and_integers_are_not_rounded(dtype):
    north = 5_400_000
    overlaps = tso.rotated_overlaps([[0, north + 0.25, 1, 1, 0]], dtype([[0, north, 1, 1, 0]]))
    assert overlaps.dtype == tf.float32
    assert_close(overlaps, [[0.6]])


def test_empty_sets():
    assert tso.rotated_overlaps([], [CAR]).shape == (0, 1)
    assert tso.rotated_overlaps([], []).shape == (0, 0)
    values, grads = with_gradients(
        tso.rotated_overlaps, [np.array([CAR]), np.zeros((0, 7))], np.ones
    )
    assert values.shape == (1, 0)
    assert_equal(grads[0], np.zeros((1, 7)))


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([(3, 4), (3, 4)], {}, r"`boxes1` must have shape \[..., boxes, 5\] or"),
        ([(3, 5), (3, 7)], {}, "equally many numbers in a box, but have 5 and 7"),
        ([(3, 5), (2, 5)], {"aligned": True}, "equally many boxes"),
        ([(2, 3, 5), (3, 3, 5)], {}, "must broadcast"),
        ([(3, 5), (3, 5)], {"mode": "giou"}, "`mode` must be one of"),
    ],
)
def test_bad_input_is_named(shapes, options, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.rotated_overlaps(*map(np.ones, shapes), **options)
