"""Finds out what the training files hold: their label, classes, features and density."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops.survey.spill import UNLABELLED, Columns, Spill, are_finite, first_point

_LABELS = ("classification", "label", "class", "scalar_classification", "scalar_label", "column_3")
_FEATURES = ("intensity", "return_number", "number_of_returns", "red", "green", "blue", "nir")
_MOST_CLASSES = 256
_CENTRE_STEP = 101  # One point in so many may be the centre of a crop.


def choose_columns(
    sources: Sequence[Path],
    label: str | None,
    features: Sequence[str] | None,
    ignored: Sequence[int],
) -> Columns:
    """By default, the first usual label of the first file, and the usual features that all have."""
    fields = [list(first_point(source)) for source in sources]
    label = label or next((name for name in _LABELS if name in fields[0]), None)
    if label is None:
        raise ValueError(f"{sources[0]} has no classes. Name one of {fields[0][1:]} with --label.")
    if features is None:
        features = [
            name for name in _FEATURES if all(name in own for own in fields) and name != label
        ]
    elif label in features:
        raise ValueError(f"`{label}` is the label, and cannot also be a feature.")
    columns = Columns(features, label, ignored)
    for source in sources:
        columns.require_in(source)
    return columns


class Census(NamedTuple):
    counts: dict[int, int]  # The points of each class, in rising order of class.
    centres: dict[int, np.ndarray]  # Some of those points: a spill's number, and then x, y and z.
    means: np.ndarray  # Of each feature.
    deviations: np.ndarray


def take_census(spills: Sequence[Spill]) -> Census:
    counts: Counter[int] = Counter()
    centres = defaultdict(list)
    moments = []
    for number, spill in enumerate(spills):
        for chunk in spill.chunks():
            records = chunk[are_finite(chunk["points"])]
            codes = np.setdiff1d(records["label"], UNLABELLED).tolist()
            if len({*codes, *counts}) > _MOST_CLASSES:
                raise ValueError(f"{spill.source} has over {_MOST_CLASSES} classes. Check --label.")
            for code in codes:
                points = records["points"][records["label"] == code]
                counts[code] += len(points)
                centres[code].append(np.insert(points[::_CENTRE_STEP], 0, number, 1))
            moments.append(_moments(records["features"]))
    if len(counts) < 2:
        raise ValueError(
            f"Training needs two classes or more, but the files have {sorted(counts)}."
        )

    sizes, means, variances = np.stack(moments, 1)
    shares = sizes / np.maximum(sizes.sum(0), 1)
    mean = (shares * means).sum(0)
    deviation = np.sqrt((shares * (variances + (means - mean) ** 2)).sum(0))
    return Census(
        dict(sorted(counts.items())),
        {code: np.concatenate(parts) for code, parts in centres.items()},
        mean,
        np.where(deviation > 1e-9 * np.abs(mean), deviation, 0),
    )


def _moments(features: np.ndarray) -> np.ndarray:
    """The count, mean and variance of each column's finite values."""
    values = np.ma.masked_invalid(features.astype(np.float64))
    return np.array(
        [values.count(0), *(np.ma.filled(x, 0) for x in (values.mean(0), values.var(0)))]
    )


def voxel_size_for(crops: Sequence[np.ndarray], points_in_a_voxel: float = 2.0) -> float:
    """The size, to two digits, at which the occupied voxels hold so many points on average."""
    distinct = [np.unique(crop - crop.min(0), axis=0) for crop in crops]
    large = max(crop.max() for crop in distinct) or 1.0
    small = large / 2**20
    for _ in range(12):
        size = np.sqrt(small * large)
        voxels = sum(len(np.unique((crop // size) @ [2.0**42, 2.0**21, 1])) for crop in distinct)
        if voxels * points_in_a_voxel > sum(map(len, distinct)):
            small = size
        else:
            large = size
    return float(f"{large:.2g}")
