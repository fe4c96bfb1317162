"""Draws the batches that a model trains on."""

from collections.abc import Sequence

import numpy as np

from tf_sparse_ops._deploy.tiles.plan import Box
from tf_sparse_ops._survey import flaws
from tf_sparse_ops._survey.census import Census
from tf_sparse_ops._survey.fields import UNLABELLED
from tf_sparse_ops._survey.spill import Spill
from tf_sparse_ops.models.segmenter import Segmenter

CROPS, CROP_POINTS = 3, 8000


class Crops:
    """Upright cylinders of points. A batch depends only on the seed and on its step's number."""

    def __init__(self, spills: Sequence[Spill], census: Census, seed: int) -> None:
        self._spills, self._census, self._seed = spills, census, seed
        self._classes = np.array(list(census.counts))
        # Rare classes are at the centre of more crops than their share.
        roots = np.sqrt(list(census.counts.values()))
        self._chances = roots / roots.sum()
        self._spacings = [spill.spacing() for spill in spills]

    def draw(self, rng: np.random.Generator, count: int = CROP_POINTS) -> np.ndarray:
        """The records nearest to a labelled point, which is moved to the origin."""
        centres = self._census.centres[rng.choice(self._classes, p=self._chances)]
        number, *centre = centres[rng.integers(len(centres))]
        spill = self._spills[int(number)]
        radius = 0.6 * np.sqrt(count) * self._spacings[int(number)]  # Likely to hold enough.
        farthest = np.nanmax(np.abs([spill.lows - centre, spill.highs - centre])[..., :2])
        while True:
            _, records = spill.within(Box(centre, centre).grown(np.array([radius, radius, np.inf])))
            if len(records) >= count or radius > farthest:
                break
            radius *= 1.5
        records["points"] -= centre
        distances = records["points"][:, 0] ** 2 + records["points"][:, 1] ** 2
        count = min(count, len(records))
        return records.take(np.sort(np.argpartition(distances, count - 1)[:count]))

    def batch(self, step: int, model: Segmenter) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Padded points, features and class numbers."""
        rng = np.random.default_rng([self._seed, step])
        crops = [self._varied(model, rng) for _ in range(CROPS)]
        batch = np.zeros((CROPS, max(map(len, crops))), crops[0].dtype)
        batch["points"], batch["label"] = np.nan, UNLABELLED
        for padded, crop in zip(batch, crops, strict=True):
            padded[: len(crop)] = crop
        numbers = np.searchsorted(self._classes, batch["label"])
        return batch["points"], batch["features"], np.where(batch["label"] < 0, UNLABELLED, numbers)

    def _varied(self, model: Segmenter, rng: np.random.Generator) -> np.ndarray:
        """A crop with flaws, which is turned, mirrored and shifted."""
        thinning, voxel_size = flaws.thinning(rng), float(np.max(model.voxel_size))
        # A thinned crop is wider too, so that it keeps enough points to count in the loss.
        crop = self.draw(rng, int(CROP_POINTS * np.sqrt(thinning)))
        is_centre = ~crop["points"].any(1)  # It has a label, so the loss always has a point.
        crop = crop[(rng.random(len(crop)) * thinning < 1) | is_centre]
        crop = flaws.with_noise(crop, voxel_size, rng)
        flaws.lose_features(crop, model.field_names, rng)

        x, y, z = crop["points"].T
        turned = (x + 1j * y * rng.choice([-1, 1])) * np.exp(2j * np.pi * rng.random())
        turned *= rng.uniform(0.9, 1.1)  # Not the height, by which some classes are defined.
        # A shift within the coarsest voxel moves the points against every level's lattice.
        shift = rng.uniform(0, voxel_size * 2 ** len(model.channels), 3)
        crop["points"] = np.stack([turned.real, turned.imag, z], 1) + shift
        return crop
