"""Finds out what the training files hold: their classes and their density."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tf_sparse_ops._survey.fields import UNLABELLED
from tf_sparse_ops._survey.moments import Moments
from tf_sparse_ops._survey.spill import Spill, are_finite

_MOST_CLASSES = 256
_CENTRE_STEP = 101  # One point in so many may be the centre of a crop.


class Census(NamedTuple):
    counts: dict[int, int]  # The points of each class, in rising order of class.
    centres: dict[int, np.ndarray]  # Some of those points: a spill's number, and then x, y and z.
    moments: Moments


def take_census(spills: Sequence[Spill]) -> Census:
    counts: Counter[int] = Counter()
    centres = defaultdict(list)
    for number, spill in enumerate(spills):
        for chunk in spill.chunks():
            records = chunk[are_finite(chunk["points"])]
            codes = np.setdiff1d(records["label"], UNLABELLED).tolist()
            if len({*codes, *counts}) > _MOST_CLASSES:
                path = spill.source.path
                raise ValueError(f"{path} has over {_MOST_CLASSES} classes. Check --label.")
            for code in codes:
                points = records["points"][records["label"] == code]
                counts[code] += len(points)
                centres[code].append(np.insert(points[::_CENTRE_STEP], 0, number, 1))
    if len(counts) < 2:
        raise ValueError(
            f"Training needs two classes or more, but the files have {sorted(counts)}. In LAS, "
            "classes 0, 7, 12 and 18 are not learnt, unless --map renames them."
        )
    return Census(
        dict(sorted(counts.items())),
        {code: np.concatenate(parts) for code, parts in centres.items()},
        Moments.joined([spill.moments for spill in spills]),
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
