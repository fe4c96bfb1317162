"""Gives a training crop the flaws of other surveys: fewer points, noise, and missing features."""

from collections.abc import Sequence

import numpy as np

from tf_sparse_ops._survey.fields import UNLABELLED
from tf_sparse_ops._survey.spellings import COLOURS, RETURNS

_THINNED_SHARE, _MOST_THINNING = 0.3, 20
_NOISY_SHARE, _MOST_NOISE_POINTS = 0.5, 30
# In voxels, which are about a third of a metre in a survey from the air.
_NOISE_DEPTHS, _NOISE_HEIGHTS, _CLUMP_SIZE = (3, 100), (30, 1000), 3
_LOSING_SHARE = 0.15
# Features that are lost together, and the value that they then have.
_LOSSES = ((("intensity",), np.nan), (RETURNS, 1), ((*COLOURS, "nir"), np.nan))


def thinning(rng: np.random.Generator) -> float:
    """One point in so many is to be kept."""
    return _MOST_THINNING ** rng.random() if rng.random() < _THINNED_SHARE else 1.0


def with_noise(crop: np.ndarray, voxel_size: float, rng: np.random.Generator) -> np.ndarray:
    """Adds unlabelled points under the ground or high in the air, alone or in clumps."""
    if rng.random() >= _NOISY_SHARE:
        return crop
    count = int(rng.integers(1, _MOST_NOISE_POINTS + 1))
    clumps = count if rng.random() < 0.5 else int(rng.integers(1, 4))
    seeds = crop[rng.integers(len(crop), size=clumps)]
    depths, heights = (_log_uniform(ends, clumps, rng) for ends in (_NOISE_DEPTHS, _NOISE_HEIGHTS))
    floor, top = crop["points"][:, 2].min(), crop["points"][:, 2].max()
    is_low = rng.random(clumps) < 0.8
    seeds["points"][:, 2] = np.where(
        is_low, floor - depths * voxel_size, top + heights * voxel_size
    )
    noise = seeds[np.arange(count) % clumps]
    noise["points"] += rng.uniform(-0.5, 0.5, (count, 3)) * _CLUMP_SIZE * voxel_size
    noise["label"] = UNLABELLED
    return np.concatenate([crop, noise])


def _log_uniform(ends: tuple[float, float], count: int, rng: np.random.Generator) -> np.ndarray:
    return np.exp(rng.uniform(np.log(ends[0]), np.log(ends[1]), count))


def lose_features(crop: np.ndarray, names: Sequence[str], rng: np.random.Generator) -> None:
    for group, value in _LOSSES:
        if rng.random() < _LOSING_SHARE:
            crop["features"][:, [name in group for name in names]] = value
