"""The searches among points against brute force."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import put
from checks import assert_equal

from tests import neighbors_reference as reference

every_cloud = pytest.mark.parametrize("kind", reference.CLOUDS)
every_form = pytest.mark.parametrize(
    ("dtype", "axes"), [("float32", 3), ("float64", 2), ("float64", 3), ("float32", 5)]
)


def batch_of(rng, kind, lengths, axes, dtype):
    """The samples, and the ragged batch on the device."""
    samples = [reference.CLOUDS[kind](rng, max(n, 1), axes)[:n].astype(dtype) for n in lengths]
    return samples, [put(np.concatenate(samples)), put(np.cumsum([0, *lengths]))]


def check_neighbors(points, queries, k, radius):
    indices, distances = gpu.neighbors(points[1], queries[1], k, radius**2)
    wanted = [reference.knn(*pair, k, radius) for pair in zip(points[0], queries[0], strict=True)]
    assert_equal(indices, np.concatenate([each[0] for each in wanted]))
    assert_equal(distances, np.concatenate([each[1] for each in wanted]))


@every_cloud
@every_form
def test_neighbors(rng, kind, dtype, axes):
    points = batch_of(rng, kind, [3, 0, 150, 9, 0], axes, dtype)
    check_neighbors(points, points, 5, np.inf)
    check_neighbors(points, batch_of(rng, kind, [4, 2, 30, 0, 1], axes, dtype), 12, 2.0)


def test_neighbors_among_no_points(rng):
    points, queries = (batch_of(rng, "uniform", [n], 3, "float32") for n in (0, 5))
    check_neighbors(points, queries, 2, np.inf)


@every_cloud
def test_large_neighbors(rng, kind):
    points = batch_of(rng, kind, [6000, 2500], 3, "float32")
    check_neighbors(points, points, 16, np.inf)


@every_cloud
@every_form
def test_farthest_points(rng, kind, dtype, axes):
    samples, batch = batch_of(rng, kind, [3, 0, 100], axes, dtype)
    assert_equal(gpu.farthest_points(batch, 9), [reference.farthest_points(x, 9) for x in samples])


def check_farthest_points(rng, sizes, count):
    samples, batch = batch_of(rng, "uniform", sizes, 3, "float32")
    expected = [reference.farthest_points(sample, count) for sample in samples]
    assert_equal(gpu.farthest_points(batch, count), expected)


def test_farthest_points_of_samples_that_share_a_span(rng):
    check_farthest_points(rng, [1100, 40, 2300], 30)


def test_large_farthest_points(rng):
    """A warp takes its spans in two turns."""
    check_farthest_points(rng, [600_000, 20_000], 200)


def test_point_rows():
    points = [put(np.zeros((5, 1))), put(np.array([0, 3, 3, 5]))]

    def rows(last, refuses):
        indices = [put(np.array([[2, -1], [0, last]])), put(np.array([0, 1, 1, 2]))]
        return gpu.point_rows(points, indices, refuses)

    assert_equal(rows(1, True), [[2, -1], [3, 4]])
    assert_equal(rows(2, False), [[2, -1], [3, -1]])
    with pytest.raises(RuntimeError, match="entry 3 is 2"):
        rows(2, True)
