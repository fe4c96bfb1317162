"""Draws the batches that a model trains on."""

from collections.abc import Sequence

import numpy as np

from tf_sparse_ops.survey.census import Census
from tf_sparse_ops.survey.spill import UNLABELLED, Spill
from tf_sparse_ops.tiles.plan import Box

CROPS, CROP_POINTS = 3, 8000


class Crops:
    """Upright cylinders of points. A batch depends only on the seed and on its step's number."""

    def __init__(self, spills: Sequence[Spill], census: Census, seed: int) -> None:
        self._spills, self._census, self._seed = spills, census, seed
        self._classes = np.array(list(census.counts))
        # Rare classes are at the centre of more crops than their share.
        roots = np.sqrt(list(census.counts.values()))
        self._chances = roots / roots.sum()
        self._radii = [_likely_radius(spill) for spill in spills]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The records nearest to a labelled point, which is moved to the origin."""
        centres = self._census.centres[rng.choice(self._classes, p=self._chances)]
        number, *centre = centres[rng.integers(len(centres))]
        spill, radius = self._spills[int(number)], self._radii[int(number)]
        farthest = np.nanmax(np.abs([spill.lows - centre, spill.highs - centre])[..., :2])
        while True:
            _, records = spill.within(Box(centre, centre).grown(np.array([radius, radius, np.inf])))
            if len(records) >= CROP_POINTS or radius > farthest:
                break
            radius *= 1.5
        records["points"] -= centre
        distances = records["points"][:, 0] ** 2 + records["points"][:, 1] ** 2
        count = min(CROP_POINTS, len(records))
        return records.take(np.sort(np.argpartition(distances, count - 1)[:count]))

    def batch(self, step: int, shift: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Padded points, features and class numbers. Crops are turned, mirrored and shifted."""
        rng = np.random.default_rng([self._seed, step])
        crops = [self.draw(rng) for _ in range(CROPS)]
        batch = np.zeros((CROPS, max(map(len, crops))), crops[0].dtype)
        batch["points"], batch["label"] = np.nan, UNLABELLED
        for padded, crop in zip(batch, crops, strict=True):
            x, y, z = crop["points"].T
            turned = (x + 1j * y * rng.choice([-1, 1])) * np.exp(2j * np.pi * rng.random())
            turned *= rng.uniform(0.9, 1.1)  # Not the height, by which some classes are defined.
            crop["points"] = np.stack([turned.real, turned.imag, z], 1) + rng.uniform(0, shift, 3)
            padded[: len(crop)] = crop
        numbers = np.searchsorted(self._classes, batch["label"])
        return batch["points"], batch["features"], np.where(batch["label"] < 0, UNLABELLED, numbers)


def _likely_radius(spill: Spill) -> float:
    """Half the side of a square that holds a few more points than a crop, if they are even."""
    is_used = ~np.isnan(spill.lows[:, 0])
    if not is_used.any():
        return 1.0
    # The outermost blocks are left out, since one stray point would widen the extent without end.
    low = np.quantile(spill.lows[is_used, :2], 0.02, 0, method="nearest")
    extent = np.quantile(spill.highs[is_used, :2], 0.98, 0, method="nearest") - low
    return 0.6 * np.sqrt(extent.prod() * CROP_POINTS / spill.size) or 1.0
