"""A file's points, unpacked to disk in a form from which any box is quick to read."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops._deploy.tiles.plan import Box
from tf_sparse_ops._survey.fields import KEPT, Fields
from tf_sparse_ops._survey.moments import Moments
from tf_sparse_ops._survey.sources import Source
from tf_sparse_ops.io.cloud_file import CloudFile
from tf_sparse_ops.io.files import naming, open_file, replacing
from tf_sparse_ops.io.records import Cloud, write_array

_BLOCK_POINTS = 1 << 13  # Scanners write neighbours together, so a block's bounds are small.
_CHUNK_POINTS = _BLOCK_POINTS << 6
_CONVERTED_POINTS = _BLOCK_POINTS << 3  # At a time, which keeps their fields in the cache.
_OUTLINE_POINTS = 4096


class Spill(NamedTuple):
    """It holds no points, so it is cheap to send to a worker."""

    source: Source
    path: Path
    record_type: np.dtype
    lows: np.ndarray  # The corners of each block's finite points. They are NaN if it has none.
    highs: np.ndarray
    moments: Moments
    decompressed: Path | None  # The source's own bytes, if they were kept for writing its copy.

    def open_source(self) -> CloudFile:
        return _opened(self.source, self.decompressed)

    def bounds(self) -> np.ndarray:
        """`[2, 3]`, which is NaN if no point is finite."""
        ends = (np.fmin, self.lows), (np.fmax, self.highs)
        return np.array([end.reduce(corners, initial=np.nan) for end, corners in ends])

    def blocks_in(self, box: Box) -> np.ndarray:
        return np.flatnonzero(np.all((self.highs >= box.low) & (self.lows < box.high), 1))

    def within(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers and the records of the finite points in a box, in the file's order."""
        rows, parts = zip(*self.blocks_within(box), strict=True)
        # NumPy copies bytes much faster than it copies records field by field.
        joined = np.concatenate([part.view(np.uint8) for part in parts])
        return np.concatenate(rows), joined.view(self.record_type)

    def blocks_within(self, box: Box) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same in blocks, of which there is at least one."""
        yield np.zeros(0, np.int64), np.zeros(0, self.record_type)
        for start in self.blocks_in(box) * _BLOCK_POINTS:
            records = _read(self.path, self.record_type, start, _BLOCK_POINTS)
            kept = np.flatnonzero(box.holds(records["points"]) & are_finite(records["points"]))
            yield start + kept, records.take(kept)

    def chunks(self) -> Iterator[np.ndarray]:
        return _chunks(self.path, self.record_type)

    def kept_chunks(self) -> Iterator[np.ndarray]:
        """The points that keep their class, as `KEPT`."""
        return _chunks(_kept_path(self.path), KEPT)

    def spacing(self) -> float:
        """About how far apart its points lie from above, if they are even."""
        is_used = ~np.isnan(self.lows[:, 0])
        if not is_used.any():
            return 1.0
        # The outermost blocks are left out, since one stray point would widen the extent at will.
        low = np.quantile(self.lows[is_used, :2], 0.02, 0, method="nearest")
        extent = np.quantile(self.highs[is_used, :2], 0.98, 0, method="nearest") - low
        return float(np.sqrt(extent.prod() / self.source.size)) or 1.0


class Unpacked(NamedTuple):
    spill: Spill
    sample: np.ndarray  # Every `step`th finite point.
    outline: np.ndarray  # The x and y of a few thousand, however many there are.


def _kept_path(path: Path) -> Path:
    return path.with_suffix(".kept")


def _chunks(path: Path, dtype: np.dtype) -> Iterator[np.ndarray]:
    for start in range(0, path.stat().st_size // dtype.itemsize, _CHUNK_POINTS):
        yield _read(path, dtype, start, _CHUNK_POINTS)


def _read(path: Path, dtype: np.dtype, start: int, count: int) -> np.ndarray:
    # The pages of a memory map would count toward the process's memory.
    return np.fromfile(path, dtype, count, offset=int(start) * dtype.itemsize)


def are_finite(points: np.ndarray) -> np.ndarray:
    return np.isfinite(points[:, 0] + points[:, 1] + points[:, 2])


def _opened(source: Source, decompressed: Path | None) -> CloudFile:
    file = open_file(source.path, source.columns)
    file.decompressed = decompressed
    return file


def _decompress(source: Source, path: Path) -> Path:
    blocks = _opened(source, None).decompressed_blocks()
    with replacing(path) as unfinished, unfinished.open("wb") as file, naming("read", source.path):
        for block in blocks:
            write_array(file, block)
    return path


def _clouds_in(file: CloudFile) -> Iterator[Cloud]:
    with naming("read", file.path):
        yield from file.chunks(_CONVERTED_POINTS)


def spill_file(
    source: Source, fields: Fields, path: Path, step: int, keeps_bytes: bool
) -> Unpacked:
    """With `keeps_bytes`, a compressed file need not be decompressed again for its copy."""
    keeps_bytes &= source.decompressed_size > 0
    decompressed = _decompress(source, path.with_suffix(".bytes")) if keeps_bytes else None
    start, lows, highs, moments, samples, outlines = 0, [], [], [], [], []
    finite_before, outline_step = 0, source.size // _OUTLINE_POINTS + 1
    with (
        replacing(path) as unfinished,
        replacing(_kept_path(path)) as unfinished_kept,
        unfinished.open("wb") as file,
        unfinished_kept.open("wb") as kept_file,
    ):
        for cloud in _clouds_in(_opened(source, decompressed)):
            records, kept = fields.records(source, cloud)
            kept["row"] += start
            write_array(file, records)
            write_array(kept_file, kept)
            points = records["points"].copy()
            is_finite = are_finite(points)
            points[~is_finite] = np.nan
            starts, finite = np.arange(0, len(points), _BLOCK_POINTS), np.flatnonzero(is_finite)
            lows.append(np.fmin.reduceat(points, starts))
            highs.append(np.fmax.reduceat(points, starts))
            features = records["features"]
            moments.append(Moments.of(features if is_finite.all() else features[finite]))
            samples.append(points[finite[-finite_before % step :: step]])
            outlines.append(points[finite[-finite_before % outline_step :: outline_step], :2])
            finite_before += len(finite)
            start += len(points)
    if start != source.size:
        raise ValueError(f"{source.path} has changed since this command started.")
    bounds = np.concatenate(lows), np.concatenate(highs)
    spill = Spill(
        source, path, fields.record_type(), *bounds, Moments.joined(moments), decompressed
    )
    return Unpacked(spill, np.concatenate(samples), np.concatenate(outlines))
