"""Finding sites and merging points, against NumPy."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import put
from checks import assert_close, assert_equal, every_dtype

from tests import reference


def check_sites(rng, count, ndim, batch):
    points = rng.normal(0, 3, (count, ndim)) + 5.4e6
    cells = np.floor(points / 0.7).astype(np.int64)
    for given, sample, size in (
        (points, 0, [0.7] * ndim),
        (None, rng.integers(0, batch, count), []),
    ):
        coords = np.column_stack([np.broadcast_to(sample, count), cells])
        shape = [batch if given is None else 1] + [-1] * ndim
        found = gpu.find_sites(put(coords if given is None else given), shape, size)
        for actual, expected in zip(
            found, np.unique(coords, axis=0, return_inverse=True), strict=True
        ):
            assert_equal(actual, expected)


@pytest.mark.parametrize(
    ("count", "ndim", "batch"), [(1, 1, 1), (7, 6, 900), (8, 2, 3), (257, 3, 2), (2049, 3, 5000)]
)
def test_sites(rng, count, ndim, batch):
    check_sites(rng, count, ndim, batch)


def test_large_sites(rng):
    check_sites(rng, 500_000, 3, 8)


@every_dtype
@pytest.mark.parametrize("reduce", range(5))
def test_points(rng, reduce, dtype):
    name = ["sum", "mean", "max", "first", "last"][reduce]
    site = np.append(np.arange(-1, 40), rng.integers(-1, 40, 216))
    values, grad = (rng.standard_normal((rows, 3)).astype(dtype) for rows in (257, 40))
    merged, to_values, spread = gpu.points(put(values), put(site), put(grad), reduce)
    values, grad = values.astype(np.float64), np.vstack([grad.astype(np.float64), np.zeros(3)])
    assert_close(merged, reference.merge(site[:, None], values, name)[1][1:], dtype)
    assert_close(spread, grad[site], dtype)
    shares = np.zeros_like(values)
    for rows in (np.flatnonzero(site == row) for row in range(40)):
        winner = {"max": values[rows].argmax(0), "first": 0, "last": -1}.get(name)
        if winner is None:
            shares[rows] = 1 if name == "sum" else 1 / len(rows)
        else:
            shares[rows[winner], range(3)] = 1
    assert_close(to_values, shares * grad[site], dtype)
