"""The clouds that the searches among points are timed on."""

import numpy as np

from benchmarks import workloads

NEIGHBORS = 16


def _at_map_coordinates(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    moved = points + np.array([500_000.0, 5_400_000, 100])
    moved[rng.integers(len(points))] = 0
    return moved


def _lattice(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cells = np.indices([round(len(points) ** (1 / 3))] * 3, np.float32)
    return rng.permutation(cells.reshape(3, -1).T)


# Each takes a scan, and gives about as many points, but for the last.
AWKWARD = {
    "map coordinates, and one point at the origin": _at_map_coordinates,
    "one point repeated": lambda points, rng: np.ones_like(points),
    "a line": lambda points, rng: np.float32(rng.random((len(points), 1)) * [10, 20, 30]),
    "a lattice, shuffled": _lattice,
    "10,000 samples of 12 points": lambda points, rng: rng.random((10_000, 12, 3), np.float32),
    "ten copies side by side": lambda points, rng: np.concatenate(
        [points + np.float32([200 * (i % 4), 200 * (i // 4), 0]) for i in range(10)]
    ),
}


def cloud(scan: str, kind: str | None = None) -> np.ndarray:
    points = np.ascontiguousarray(workloads.points(scan))
    return points if kind is None else AWKWARD[kind](points, np.random.default_rng(0))
