"""Lookup, interpolation and modes against the references."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import put
from checks import assert_close, assert_equal, every_dtype

from tests import published_reference as reference
from tests.reference import match


def random_sites(rng, ndim):
    return np.unique(rng.integers(0, [2] + [3] * ndim, (3**ndim, 1 + ndim)), axis=0)


@pytest.mark.parametrize("ndim", [1, 3, 6])
def test_lookup(rng, ndim):
    coords, wanted = random_sites(rng, ndim), rng.integers(-1, 3, (300, 1 + ndim))
    assert_equal(gpu.lookup((put(coords), [2] + [-1] * ndim), put(wanted)), match(wanted, coords))


@every_dtype
@pytest.mark.parametrize(("ndim", "count", "channels"), [(1, 700, 17), (3, 257, 33), (6, 5, 1)])
def test_interpolation(rng, dtype, ndim, count, channels):
    coords = random_sites(rng, ndim)
    points, samples = rng.uniform(-1, 3, (count, ndim)), rng.integers(0, 2, count)
    points[0] = np.nan
    features, grad = (
        rng.standard_normal((n, channels)).astype(dtype) for n in (len(coords), count)
    )
    grid = put(coords), [2] + [-1] * ndim
    results = gpu.interpolate(grid, *map(put, (features, points, samples, grad)))

    rows, weights = reference.corners(coords, samples, points, normalize=True)
    assert_equal(results[0], rows)
    assert_close(results[1], weights, "float64")
    assert_close(results[2], reference.blend(features, rows, weights), dtype)
    padded, grad = np.pad(features.astype(np.float64), [(0, 1), (0, 0)]), grad.astype(np.float64)
    to_features = np.zeros_like(padded)
    np.add.at(to_features, rows, weights[..., None] * grad[:, None])
    assert_close(results[3], to_features[:-1], dtype)
    assert_close(results[4], np.einsum("pkc,pc->pk", padded[rows], grad), "float64")


@every_dtype
@pytest.mark.parametrize("count", [1, 30, 2000])
def test_modes(rng, dtype, count):
    values, site = rng.choice([-2, -0.0, 0, 1, np.nan], (count, 3)), rng.integers(-1, 12, count)
    winners = gpu.mode_points(put(values.astype(dtype)), put(site), 13)
    assert_equal(winners, reference.mode_points(values, site, 13))


@pytest.mark.parametrize("count", [1, 300, 4000])
def test_the_sample_of_points_within_reach(rng, count):
    points = rng.standard_normal((count, 2), np.float32)
    points[::5, 1], points[1::9, 0] = np.nan, 1e30
    reached = points[(np.abs(points) < 9).all(1)]
    if len(reached) > 2048:
        reached = reached[np.arange(2048) * len(reached) // 2048]
    assert gpu.sample_within_reach(put(points)) == reached.ravel().tolist()
