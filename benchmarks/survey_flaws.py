"""Copies of a classified cloud, with the flaws that another survey might have."""

from collections.abc import Iterator

import numpy as np

Cloud = dict[str, np.ndarray]

_GROUND, _NEVER_CLASSIFIED = 2, 0


def flawed_copies(cloud: Cloud) -> Iterator[tuple[str, Cloud]]:
    rng, intensity = np.random.default_rng(0), cloud["intensity"].astype(np.int64)
    yield "as it is", cloud
    yield "intensity times 16", cloud | {"intensity": np.minimum(intensity * 16, 0xFFFF)}
    yield "intensity over 16", cloud | {"intensity": intensity // 16}
    yield "no intensity", cloud | {"intensity": 0 * intensity}
    yield "no returns", cloud | dict.fromkeys(("return_number", "number_of_returns"), 0 * intensity)
    for name, share in (("a quarter", 1 / 4), ("a sixteenth", 1 / 16)):
        is_kept = rng.random(len(intensity)) < share
        yield f"{name} of the points", {field: values[is_kept] for field, values in cloud.items()}
    yield "20 low points", _with_low_points(cloud, 20, 1, rng)
    yield "80 low points", _with_low_points(cloud, 80, 1, rng)
    yield "80 low points in clumps", _with_low_points(cloud, 8, 10, rng)


def _with_low_points(cloud: Cloud, clumps: int, size: int, rng: np.random.Generator) -> Cloud:
    """They lie 1 to 30 m under the ground, and have no flag and no class."""
    rows = rng.choice(np.flatnonzero(cloud["classification"] == _GROUND), clumps).repeat(size)
    noise = {field: values[rows] for field, values in cloud.items()}
    noise["points"] += rng.uniform(-0.3, 0.3, (len(rows), 3))
    noise["points"][:, 2] -= rng.uniform(1, 30, clumps).repeat(size)
    noise["classification"][:] = _NEVER_CLASSIFIED
    return {field: np.concatenate([values, noise[field]]) for field, values in cloud.items()}
