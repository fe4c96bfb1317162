"""Writes a LAS file as a copy of another, with other points or other values."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import numpy as np

from tf_sparse_ops.io.cloud_file import CHUNK_POINTS
from tf_sparse_ops.io.las import copc, extra_bytes, laz
from tf_sparse_ops.io.las.fields import field_names, points_of, set_field, set_points
from tf_sparse_ops.io.las.layout import Header, Record
from tf_sparse_ops.io.las.reading import File, in_groups
from tf_sparse_ops.io.records import Cloud, as_bytes, count_of, require_points, write_array

_FINEST_SCALE = 1e-9
_IS_COMPRESSED = 0x80
_COPY_BYTES = 1 << 24
_RETURNS = 15


def write(path: Path, cloud: Cloud, like: File | None) -> None:
    if like is None or like.count != count_of(cloud):
        require_points(cloud)
    if like is not None:
        _Copy(path, cloud, like).write()
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        empty = Path(folder, "empty.las")
        empty.write_bytes(_empty_file_for(cloud))
        _Copy(path, cloud, File(empty)).write()


def _empty_file_for(cloud: Cloud) -> bytes:
    """LAS 1.4, with the finest decimal step that can span the points."""
    point_format = 8 if "nir" in cloud else 7 if {"red", "green", "blue"} & set(cloud) else 6
    header = laspy.LasHeader(version="1.4", point_format=point_format)
    header.global_encoding.wkt = True  # These formats require it.
    points = cloud["points"]
    if len(points) and np.isfinite(points).all():
        header.offsets = np.round((points.min(0) + points.max(0)) / 2)
        reach = np.abs(points - header.offsets).max() / 2e9
        header.scales = np.full(3, 10.0 ** np.ceil(np.log10(max(reach, _FINEST_SCALE))))
    stream = io.BytesIO()
    header.write_to(stream)
    return stream.getvalue()


class _Copy:
    """The header and the records keep their size once they are planned, and are written last."""

    def __init__(self, path: Path, cloud: Cloud, like: File) -> None:
        self._target, self._cloud, self._like, self._count = path, cloud, like, count_of(cloud)
        self._has_same_rows = self._count == like.count
        self._header, self._records = Header(bytes(like.layout.header.data)), like.layout.records
        self._point_format = self._plan_fields()
        is_compressed = path.suffix.lower() == ".laz"
        if path.suffix.lower() == like.path.suffix.lower():  # Even if that one is misnamed.
            is_compressed = like.codec is not None
        self._keeps_index = self._plan_index(is_compressed)
        self._codec = self._plan_compression(is_compressed)
        self._changed: set[str] = set()  # The fields whose values differ from those of `like`.
        self._bounds = np.array([[-np.inf, np.inf]] * 3)
        self._returns = np.zeros(1 + _RETURNS, np.int64)

    def _plan_fields(self) -> laspy.PointFormat:
        old = self._like.point_format
        known = {"points", *field_names(old)}
        added = {name: values for name, values in self._cloud.items() if name not in known}
        if not added:
            return old
        self._like.require_room_for_fields()
        self._records = extra_bytes.with_fields(self._records, old, added)
        size = old.size + sum(v.itemsize * int(np.prod(v.shape[1:])) for v in added.values())
        self._header.set("point_size", size)
        [descriptors] = (record.data for record in self._records if record.key == extra_bytes.KEY)
        return extra_bytes.point_format_of(old.id, size, descriptors)

    def _plan_index(self, is_compressed: bool) -> bool:
        layout = self._like.layout
        has_index = any(record.key == copc.INFO for record in layout.records)
        keeps = copc.has_index(layout) and is_compressed and self._has_same_points()
        was_misnamed = _is_named_copc(self._like.path) and not has_index
        if _is_named_copc(self._target) and not (keeps or was_misnamed):
            raise ValueError(
                "A file can be COPC only if it is `like` a COPC file with the same points. To "
                "write plain LAZ, end its name in .laz without .copc."
            )
        if not keeps:
            self._records = [record for record in self._records if record.key[0] != copc.USER]
        return keeps

    def _has_same_points(self) -> bool:
        if not self._has_same_rows or "points" not in self._cloud:
            return self._has_same_rows
        pieces = zip(
            range(0, self._count, CHUNK_POINTS), self._like.chunks(CHUNK_POINTS), strict=False
        )
        given = self._cloud["points"]
        return all(np.array_equal(old["points"], given[at:][:CHUNK_POINTS]) for at, old in pieces)

    def _plan_compression(self, is_compressed: bool) -> laz.Codec | None:
        old, own = self._like.codec, self._point_format
        if is_compressed != (old is not None):
            self._header.set("format", own.id | (_IS_COMPRESSED if is_compressed else 0))
            self._records = [record for record in self._records if record.key != laz.KEY]
        if not is_compressed:
            return None
        if old is not None and old.point_size == own.size:
            return old
        codec = laz.Codec.new(own.id, own.num_extra_bytes, is_variable=self._keeps_index)
        if old is None:
            self._records = [*self._records, Record.new(laz.KEY, "lazrs", codec.record)]
        self._replace_data(laz.KEY, codec.record)
        return codec

    def _replace_data(self, key: tuple[str, int], data: bytes) -> None:
        self._records = [r.with_data(data) if r.key == key else r for r in self._records]

    def write(self) -> None:
        with self._target.open("wb") as file:
            file.write(self._front())
            self._header.set("points_start", file.tell())
            chunks = self._write_points(file)
            self._write_rest(file, chunks)
            self._update_totals()
            file.seek(0)
            file.write(self._front())

    def _front(self) -> bytes:
        if len(self._records) != len(self._like.layout.records):
            self._header.set("record_count", len(self._records))
        records = b"".join(record.head + record.data for record in self._records)
        return bytes(self._header.data) + records + self._like.layout.gap

    def _write_points(self, file: BinaryIO) -> list[laz.Chunk]:
        if self._codec is None:
            starts = range(0, self._count, CHUNK_POINTS)
            for array in self._arrays([min(CHUNK_POINTS, self._count - at) for at in starts]):
                write_array(file, array)
            return []
        chunks = [laz.Chunk(count, 0, 0) for count in self._codec.counts_for(self._count)]
        if self._codec.is_variable and self._has_same_rows:
            chunks = self._like.stored_chunks
        groups = [[chunk.points for chunk in group] for group in in_groups(chunks, CHUNK_POINTS)]
        writer = laz.ChunkWriter(file, self._codec)
        for counts, array in zip(groups, self._arrays(list(map(sum, groups))), strict=True):
            writer.write(np.split(array, np.cumsum(counts)[:-1]))
        writer.finish()
        return writer.chunks

    def _arrays(self, counts: Sequence[int]) -> Iterator[np.ndarray]:
        """The points to write: those of `like` or zeros, with the cloud's fields in their place."""
        like, names, start = self._like, field_names(self._point_format), 0
        originals = like.arrays(counts) if self._has_same_rows else None
        for count in counts:
            array = np.zeros(count, self._point_format.dtype())
            if originals is not None:
                as_bytes(array)[:, : like.point_format.size] = as_bytes(next(originals))
            records = laspy.ScaleAwarePointRecord(
                array, self._point_format, like.scales, like.offsets
            )
            for key, values in self._cloud.items():
                part = values[start : start + count]
                if key == "points":
                    has_changed = set_points(records, part)
                else:
                    has_changed = set_field(records, names[key], part)
                if has_changed:
                    self._changed.add(key)
            if {"points", "return_number"} & self._cloud.keys():
                self._count_in(records)
            start += count
            yield array

    def _count_in(self, records: Any) -> None:
        points = points_of(records)
        self._bounds[:, 0] = np.maximum(self._bounds[:, 0], points.max(0))
        self._bounds[:, 1] = np.minimum(self._bounds[:, 1], points.min(0))
        self._returns += np.bincount(np.asarray(records.return_number), minlength=1 + _RETURNS)

    def _write_rest(self, file: BinaryIO, chunks: Sequence[laz.Chunk]) -> None:
        """Copies all that follows the points, and corrects what points at it."""
        layout, place = self._like.layout, self._like.points_end
        shift, waveforms = file.tell() - place, layout.header["waveform_start"]
        waveform_shift = shift
        for record in (record for record in layout.extended if record.key[0] == copc.USER):
            _copy_bytes(self._like, file, place, record.start)
            place = record.end
            if not self._keeps_index:
                self._header.set("extended_count", self._header["extended_count"] - 1)
                waveform_shift -= record.end - record.start if record.start < waveforms else 0
                continue
            data = layout.bytes_at(record.data_start, record.end)
            if record.key == copc.INDEX:
                data = copc.moved_index(data, self._like.stored_chunks, chunks, shift)
            file.write(layout.bytes_at(record.start, record.data_start) + data)
        _copy_bytes(self._like, file, place, layout.size)

        if layout.extended:
            has_any = self._header["extended_count"] > 0
            self._header.set("extended_start", layout.extended[0].start + shift if has_any else 0)
        if waveforms >= self._like.points_end:
            self._header.set("waveform_start", waveforms + waveform_shift)
        if self._keeps_index:
            self._replace_data(copc.INFO, copc.moved_info(layout.data_of(copc.INFO)[0], shift))
        if self._codec is not None:
            self._replace_data(laz.KEY, self._codec.moved(shift))

    def _update_totals(self) -> None:
        """What the header and the records say about values that have changed."""
        header, is_new = self._header, not self._has_same_rows
        if is_new or "points" in self._changed:
            header.set("bounds", *(self._bounds.ravel() if self._count else np.zeros(6)))
        if is_new or "return_number" in self._changed:
            # LAS 1.4 leaves the legacy counts at 0 where an older reader would not cope.
            is_legacy = self._point_format.id < 6 and self._count < 2**32
            header.set("count", self._count)
            header.set("returns", *self._returns[1:])
            header.set("legacy_count", self._count * is_legacy)
            header.set("legacy_returns", *self._returns[1:6] * is_legacy)
        extra = list(self._point_format.extra_dimension_names)
        keys = {name: key for key, name in field_names(self._point_format).items()}
        stale = [n for n, name in enumerate(extra) if is_new or keys[name] in self._changed]
        self._records = extra_bytes.without_limits(self._records, stale) if stale else self._records


def _is_named_copc(path: Path) -> bool:
    return path.name.lower().endswith(".copc.laz")


def _copy_bytes(source: File, file: BinaryIO, start: int, end: int) -> None:
    for place in range(start, end, _COPY_BYTES):
        file.write(source.layout.bytes_at(place, min(place + _COPY_BYTES, end)))
