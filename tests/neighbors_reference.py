"""Searches among points by brute force, in NumPy. It shares no code with the package."""

import numpy as np


def _squares(first, second):
    """`[len(first), len(second)]`, summed axis by axis. NaN where either point is not finite."""
    first, second = (
        np.where(np.isfinite(x).all(1, keepdims=True), x.astype(np.float64), np.nan)
        for x in (first, second)
    )
    total = np.zeros((len(first), len(second)))
    for axis in range(first.shape[1]):
        total += (first[:, None, axis] - second[None, :, axis]) ** 2
    return total


def knn(points, queries, k, radius=np.inf):
    squares = np.pad(_squares(queries, points), [(0, 0), (0, k)], constant_values=np.nan)
    indices = np.argsort(squares, 1, kind="stable")[:, :k]
    distances = np.sqrt(np.take_along_axis(squares, indices, 1))
    is_found = distances <= radius
    return np.where(is_found, indices, -1), np.where(is_found, distances, np.inf).astype(
        points.dtype
    )


def farthest_points(points, count):
    distances, taken = np.where(np.isfinite(points).all(1), np.inf, -1), []
    while len(taken) < count and distances.max(initial=-1) >= 0:
        taken.append(int(distances.argmax()))
        distances = np.fmin(distances, _squares(points[taken[-1:]], points)[0])
        distances[taken[-1]] = -1
    return np.array(taken + [-1] * (count - len(taken)), np.int64)


def _with_strays(rng, count, axes):
    points = rng.normal(0, 3, (count, axes)) + 5.4e6
    points[rng.integers(0, count, 3)] = np.array([[0], [3e37], [-1e20]])
    return points


def _with_padding(rng, count, axes):
    points = rng.random((count, axes))
    points[rng.random(count) < 0.3, rng.integers(axes)] = np.nan
    points[rng.random(count) < 0.1, rng.integers(axes)] = -np.inf
    return points


# What users bring. Each takes a generator, and counts of points and of axes, both at least 1.
CLOUDS = {
    "uniform": lambda rng, *shape: rng.uniform(-5, 5, shape),
    "strays at map coordinates": _with_strays,
    "one point repeated": lambda rng, *shape: np.full(shape, 0.3),
    "a few points repeated": lambda rng, n, d: rng.random((5, d))[rng.integers(0, 5, n)],
    "a line": lambda rng, n, d: rng.random((n, 1)) * rng.random(d),
    "a lattice": lambda rng, n, d: rng.integers(0, 2 + n ** (1 / d), (n, d)).astype(float),
    "a lattice of tenths": lambda rng, n, d: rng.integers(0, 2 + n ** (1 / d), (n, d)) / 10,
    "every scale": lambda rng, *shape: (
        rng.normal(size=shape) * 10 ** rng.uniform(-42, 30, (shape[0], 1))
    ),
    "padding": _with_padding,
}
