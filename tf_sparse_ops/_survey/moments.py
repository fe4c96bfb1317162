"""What values each feature has in some files, and whether a model can take them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops.models.segmenter import Segmenter

_FEWEST_VALUES = 100  # Fewer say nothing of a sensor.
_MOST_NEGATIVE = 0.01
# A tile of forest or of water may differ a lot from a whole survey. Another scale differs by more.
_FARTHEST_MEAN = 6  # In deviations.
_LARGEST_GAIN, _SMALLEST_GAIN = 4, 1 / 8


class Moments(NamedTuple):
    """Of each feature's finite values."""

    counts: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    negatives: np.ndarray  # As a share.

    @classmethod
    def of(cls, features: np.ndarray) -> "Moments":
        table = np.zeros((features.shape[1], 4))
        for row, column in zip(table, features.T, strict=True):
            values = column[np.isfinite(column)].astype(np.float64)
            if len(values):
                row[:] = len(values), values.mean(), values.var(), np.mean(values < 0)
        return cls(*table.T)

    @classmethod
    def joined(cls, parts: Sequence["Moments"]) -> "Moments":
        counts, means, variances, negatives = np.stack(parts, 1)
        shares = counts / np.maximum(counts.sum(0), 1)
        mean = (shares * means).sum(0)
        variance = (shares * (variances + (means - mean) ** 2)).sum(0)
        return cls(counts.sum(0), mean, variance, (shares * negatives).sum(0))

    @property
    def deviations(self) -> np.ndarray:
        deviations = np.sqrt(self.variances)
        return np.where(deviations > 1e-9 * np.abs(self.means), deviations, 0)

    def has_negatives(self, index: int) -> bool:
        return bool(self.negatives[index] > _MOST_NEGATIVE)

    def is_far_from(self, index: int, mean: float, deviation: float) -> bool:
        if self.counts[index] < _FEWEST_VALUES:
            return False
        gain = np.hypot(self.means[index], self.deviations[index]) / np.hypot(mean, deviation)
        # A feature that lies around 0, such as a normal's x, may well be nearly 0 in a whole file.
        is_faint = gain < _SMALLEST_GAIN and abs(mean) > deviation
        is_moved = abs(self.means[index] - mean) > _FARTHEST_MEAN * deviation
        return bool(gain > _LARGEST_GAIN or is_faint or is_moved)


def problems_for(model: Segmenter, path: Path, moments: Moments) -> Iterator[str]:
    """The features that are far outside what the model knows, and that it cannot rescale."""
    for index, (name, mean, deviation) in enumerate(model.fields):
        if name in model.relative_names:
            is_far = moments.has_negatives(index)
            found = "values below 0, and the model was trained on none"
        else:
            is_far = moments.is_far_from(index, mean, deviation)
            found = (
                f"a mean of {moments.means[index]:.4g} and a deviation of "
                f"{moments.deviations[index]:.4g}, and the model was trained on {mean:.4g} and "
                f"{deviation:.4g}"
            )
        if is_far:
            yield (
                f"In {path}, the feature `{name}` has {found}. Train on files like this one, or "
                f"do without the feature: --without {name}."
            )
