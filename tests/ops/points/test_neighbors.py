"""`knn` against brute force."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import neighbors_reference as reference
from tests.helpers import (
    BAD_INPUT,
    assert_equal,
    check_gradients,
    check_second_derivatives,
    only_on_the_cpu,
    run_forked,
    with_gradients,
)
from tests.helpers.inputs import padded, ragged


def check(points, k, queries=None, radius=None):
    wanted = reference.knn(points, points if queries is None else queries, k, radius or np.inf)
    for actual, expected in zip(
        tso.knn(points, k, queries=queries, radius=radius), wanted, strict=True
    ):
        assert actual.dtype == expected.dtype
        assert_equal(actual, expected)


@pytest.mark.parametrize("kind", reference.CLOUDS)
@pytest.mark.parametrize("seed", range(8))
def test_any_cloud(kind, seed):
    rng = np.random.default_rng(seed)
    axes, dtype = (3, 2, 3, 1, 3, 4, 3, 19)[seed], ("float32", "float64")[seed // 2 % 2]
    count, asked, k = (int(most ** rng.uniform(0.3, 1)) for most in (400, 200, 50))
    both = reference.CLOUDS[kind](rng, count + asked, axes).astype(dtype)
    check(both[:count], k)
    check(both[:count], k, both[count:], radius=rng.choice([None, 0.1, 1.0, 2.0]))


@only_on_the_cpu
@pytest.mark.parametrize("kind", reference.CLOUDS)
def test_clouds_that_all_threads_sort_together(rng, kind):
    points = reference.CLOUDS[kind](rng, 18_000, 3)
    indices, distances = tso.knn(points, 16)
    wanted = reference.knn(points, points[::160], 16)
    assert_equal(indices[::160], wanted[0])
    assert_equal(distances[::160], wanted[1])
    check(points, 3, points[::180] + rng.normal(0, 30, 3))


@pytest.mark.parametrize("k", [1, 6, 7, 256, 1024])
def test_any_k(rng, k):
    check(rng.random((300, 3)), k, rng.random((9, 3)))


@pytest.mark.parametrize("axes", [3, 6])
@pytest.mark.parametrize("points_as", [padded, ragged])
@pytest.mark.parametrize("queries_as", [padded, ragged, None])
def test_batches(rng, axes, points_as, queries_as):
    samples = [rng.random((n, axes)) for n in (40, 0, 3, 17)]
    asked = [rng.random((n, axes)) for n in (5, 2, 0, 21)] if queries_as else samples
    found = tso.knn(points_as(samples), 4, queries=queries_as and queries_as(asked))
    assert isinstance(found[0], tf.RaggedTensor) == ((queries_as or points_as) is ragged)
    for sample, (points, queries) in enumerate(zip(samples, asked, strict=True)):
        wanted = reference.knn(points, queries, 4)
        for actual, expected, filler in zip(found, wanted, (-1, np.inf), strict=True):
            assert_equal(actual[sample][: len(queries)], expected)
            assert np.all(actual[sample][len(queries) :] == filler)


def test_the_same_values_cut_into_other_samples(rng):
    values = tf.constant(rng.random((10, 2)))
    points, queries = (tf.RaggedTensor.from_row_lengths(values, n) for n in ([3, 7], [6, 4]))
    indices, _ = tso.knn(points, 2, queries=queries)
    assert_equal(indices[0], reference.knn(values[:3].numpy(), values[:6].numpy(), 2)[0])


@only_on_the_cpu
def test_ten_thousand_tiny_samples(rng):
    points = rng.random((10_000, 5, 3), np.float32)
    indices, _ = tso.knn(points, 3)
    assert_equal(indices[::97], [reference.knn(x, x, 3)[0] for x in points[::97]])


@pytest.mark.parametrize(
    ("points", "queries"),
    [((0, 3), (4, 3)), ((4, 3), (0, 3)), ((0, 5, 3), (0, 2, 3)), ((2, 0, 7), (2, 1, 7))],
)
def test_nothing(points, queries):
    indices, distances = tso.knn(np.zeros(points), 2, queries=np.zeros(queries))
    assert_equal(indices, np.full((*queries[:-1], 2), -1))
    assert_equal(distances, np.full((*queries[:-1], 2), np.inf))


def test_a_returned_distance_is_within_itself_as_a_radius(rng):
    points = rng.random((30, 3))
    _, distances = tso.knn(points, 30, queries=points[:1])
    for rank, radius in enumerate(distances[0].numpy()):
        assert np.sum(tso.knn(points, 30, queries=points[:1], radius=radius)[0] >= 0) == rank + 1


@pytest.mark.parametrize(
    ("step", "radius", "found"),
    [(1e-156, 1e-155, 1), (1e-156, 0, -1), (1e300, 1e200, -1), (0, 0, 1)],
)
def test_radii_whose_squares_leave_the_range_of_float64(step, radius, found):
    assert_equal(tso.knn([[0], [step]], 2, radius=radius)[0][0], [0, found])


def test_no_dtype_rounds_the_points():
    far = np.array([[5_400_000.0], [5_400_000.2], [5_400_000.3]])
    _, distances = tso.knn(np.float32(far[:1]), 1, queries=far)
    assert distances.dtype == tf.float64
    assert_equal(distances, far - far[0])
    assert_equal(tso.knn([[2**40], [2**40 + 3], [2**40 + 1]], 2)[0][:, 1], [2, 2, 0])
    assert tso.knn(tf.ones([2, 8], tf.bfloat16), 1)[1].dtype == tf.float32


def test_points_that_keras_rounded_at_map_coordinates_are_refused(rng):
    search = tf.function(lambda points: tso.knn(tf.cast(points, tf.float32), 2)[0])
    points = rng.random((50, 3)) * 20
    assert_equal(search(points), tso.knn(np.float32(points), 2)[0])
    with pytest.raises(BAD_INPUT, match="float64 from the start"):
        search(points + 5.4e6)


@pytest.mark.parametrize("axes", [3, 5])
def test_gradients(rng, axes):
    points, queries = rng.random((2, 9, axes)), rng.random((2, 4, axes))
    check_gradients(lambda p, q: tso.knn(p, 3, queries=q)[1], [points, queries])
    check_gradients(lambda p: tso.knn(p, 3)[1], [points])
    check_second_derivatives(lambda p, q: tso.knn(p, 2, queries=q)[1], [points, queries])


def test_the_gradients_of_a_ragged_batch(rng):
    def distances(points, queries):
        return tso.knn(tf.RaggedTensor.from_row_lengths(points, [3, 5]), 2, queries=queries)[1]

    check_gradients(distances, [rng.random((8, 2)), rng.random((2, 3, 2))])


def test_zero_distances_padding_and_missing_neighbours_have_no_gradient():
    points = np.array([[0.0, 0], [0, 0], [3, 4], [np.nan, 0], [np.inf, 1]])
    _, [grad] = with_gradients(lambda p: tso.knn(p, 4)[1] ** 2, [points], np.ones)
    np.testing.assert_allclose(grad, [[-12, -16], [-12, -16], [24, 32], [0, 0], [0, 0]])


@pytest.mark.parametrize(
    ("points", "k", "options", "message"),
    [
        (np.zeros((3, 2)), 0, {}, "`k` must be at least 1"),
        (np.zeros((3, 2)), 1025, {}, "`k` must be at most 1024"),
        (np.zeros(3), 1, {}, "`points` must have shape"),
        (np.zeros((3, 0)), 1, {}, "at least one axis"),
        (np.zeros((3, 3), np.float16), 1, {}, "already rounded"),
        (np.zeros((3, 2)), 1, {"radius": -1}, "`radius` must be"),
        (np.zeros((3, 2)), 1, {"radius": np.nan}, "`radius` must be"),
        (np.zeros((3, 2)), 1, {"queries": np.zeros((3, 3))}, "the 2 axes of `points`"),
        (np.zeros((3, 2)), 1, {"queries": np.zeros((1, 3, 2))}, "both be batches"),
        (np.zeros((2, 3, 2)), 1, {"queries": np.zeros((1, 3, 2))}, "the 2 samples of `points`"),
    ],
)
def test_bad_arguments_are_named(points, k, options, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.knn(points, k, **options)


MANY_VECTORS = """
import numpy as np, tf_sparse_ops as tso
from tests.helpers import cap_memory
vectors = np.random.default_rng(0).random((25_000, 4), np.float32)
tso.knn(vectors[:5], 1)
cap_memory(2**29)
print(np.array_equal(tso.knn(vectors, 1)[0][:, 0], np.arange(25_000)))
"""


@only_on_the_cpu
@pytest.mark.slow
def test_the_distances_of_all_pairs_are_not_stored():
    assert run_forked("-c", MANY_VECTORS) == "True\n"
