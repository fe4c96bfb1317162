"""A file's points, unpacked to disk in a form from which any box is quick to read."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops import io
from tf_sparse_ops.io.files import replacing
from tf_sparse_ops.io.records import Cloud
from tf_sparse_ops.tiles.plan import Box

UNLABELLED = -1
_BLOCK_POINTS = 1 << 13  # Scanners write neighbours together, so a block's bounds are small.
_CHUNK_POINTS = _BLOCK_POINTS << 6


class Columns(NamedTuple):
    """The fields that a job needs."""

    features: Sequence[str]
    label: str | None = None
    ignored: Sequence[int] = ()  # Labels that count as none.

    def record_type(self) -> np.dtype:
        fields = [("points", np.float64, (3,)), ("features", np.float32, (len(self.features),))]
        return np.dtype(fields if self.label is None else [*fields, ("label", np.int32)])

    def require_in(self, source: Path) -> None:
        """Reads only the file's start, so that a long job can fail at once."""
        self.records(source, first_point(source))

    def records(self, source: Path, cloud: Cloud) -> np.ndarray:
        usable = [name for name, values in cloud.items() if values.ndim == 1]
        for name in [*self.features, *([] if self.label is None else [self.label])]:
            if name not in usable:
                role = "label" if name == self.label else "feature"
                raise ValueError(f"{source} lacks the {role} `{name}`. Its fields are {usable}.")
        records = np.empty(len(cloud["points"]), self.record_type())
        records["points"] = cloud["points"]
        for column, name in enumerate(self.features):
            records["features"][:, column] = cloud[name]
        if self.label is not None:
            records["label"] = self._labels(source, cloud[self.label])
        return records

    def _labels(self, source: Path, values: np.ndarray) -> np.ndarray:
        is_labelled = (values >= 0) & ~np.isin(values, self.ignored)
        labels = np.where(is_labelled, values.astype(np.float64), UNLABELLED)
        unfit = (labels != np.floor(labels)) | (labels > np.iinfo(np.int32).max)
        if unfit.any():
            raise ValueError(
                f"{source} must have whole numbers in `{self.label}`, but has {labels[unfit][0]}."
            )
        return labels


def first_point(source: Path) -> Cloud:
    return next(io.read_chunks(source, 1))


class Spill(NamedTuple):
    """It holds no points, so it is cheap to send to a worker."""

    source: Path
    path: Path
    record_type: np.dtype
    size: int  # In points.
    lows: np.ndarray  # The corners of each block's finite points. They are NaN if it has none.
    highs: np.ndarray

    def blocks_in(self, box: Box) -> np.ndarray:
        return np.flatnonzero(np.all((self.highs >= box.low) & (self.lows < box.high), 1))

    def within(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers and the records of the finite points in a box, in the file's order."""
        rows, parts = [np.zeros(0, np.int64)], [np.zeros(0, self.record_type)]
        for start in self.blocks_in(box) * _BLOCK_POINTS:
            records = self._read(start, _BLOCK_POINTS)
            kept = np.flatnonzero(box.holds(records["points"]) & are_finite(records["points"]))
            rows.append(start + kept)
            parts.append(records.take(kept))
        return np.concatenate(rows), joined_records(parts)

    def chunks(self) -> Iterator[np.ndarray]:
        for start in range(0, self.size, _CHUNK_POINTS):
            yield self._read(start, _CHUNK_POINTS)

    def _read(self, start: int, count: int) -> np.ndarray:
        # The pages of a memory map would count toward the process's memory.
        offset = int(start) * self.record_type.itemsize
        return np.fromfile(self.path, self.record_type, count, offset=offset)


def are_finite(points: np.ndarray) -> np.ndarray:
    return np.isfinite(points[:, 0] + points[:, 1] + points[:, 2])


def joined_records(parts: Sequence[np.ndarray]) -> np.ndarray:
    """NumPy copies bytes much faster than it copies records field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def spill_file(source: Path, columns: Columns, path: Path, step: int) -> tuple[Spill, np.ndarray]:
    """Also returns every `step`th finite point."""
    size, lows, highs, samples = 0, [], [], []
    with replacing(path) as unfinished, unfinished.open("wb") as file:
        for cloud in io.read_chunks(source, _CHUNK_POINTS):
            columns.records(source, cloud).tofile(file)
            points, is_finite = cloud["points"], are_finite(cloud["points"])
            points[~is_finite] = np.nan
            starts = np.arange(0, len(points), _BLOCK_POINTS)
            lows.append(np.fmin.reduceat(points, starts))
            highs.append(np.fmax.reduceat(points, starts))
            samples.append(points[np.flatnonzero(is_finite)[::step]])
            size += len(points)
    bounds = np.concatenate(lows), np.concatenate(highs)
    return Spill(source, path, columns.record_type(), size, *bounds), np.concatenate(samples)
