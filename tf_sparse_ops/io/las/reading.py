"""Reads the points of a LAS file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from tf_sparse_ops.io.cloud_file import CHUNK_POINTS, CloudFile, System
from tf_sparse_ops.io.las import extra_bytes, laz
from tf_sparse_ops.io.las.fields import cloud_of, field_names, set_field
from tf_sparse_ops.io.las.layout import COMPRESSION_BITS, Layout
from tf_sparse_ops.io.las.systems import system_of
from tf_sparse_ops.io.records import Cloud, as_bytes, mapped_bytes, require_count_in

_WAVEFORM_SUFFIXES = (".wdp", ".wdz", ".WDP", ".WDZ")
_CHUNKS_AT_ONCE = 8  # At least, so that they can be decompressed side by side.


class File(CloudFile):
    def __init__(self, path: Path) -> None:
        self.path, self.layout = path, Layout(path)
        header = self.layout.header
        self.count = header["count"] or header["legacy_count"]
        self.scales, self.offsets = np.array(header["scales"]), np.array(header["offsets"])
        if not (np.isfinite([self.scales, self.offsets]).all() and self.scales.all()):
            raise ValueError(f"it is damaged: its scales are {self.scales}, from {self.offsets}.")
        self.point_format = extra_bytes.point_format_of(
            header["format"] & ~COMPRESSION_BITS,
            header["point_size"],
            b"".join(self.layout.data_of(extra_bytes.KEY)),
        )
        self.codec: laz.Codec | None = None
        self.stored_chunks: list[laz.Chunk] = []
        if header["format"] & COMPRESSION_BITS:
            self.codec = self._codec()
            self.stored_chunks, self.points_end = laz.find_chunks(
                self.layout, self.codec, self.count
            )
        else:
            start, end = header["points_start"], self.layout.end_of_room_for_points()
            body = mapped_bytes(path, start)[: end - start]
            require_count_in(body, header["point_size"], self.count)
            self.points_end = start + self.count * header["point_size"]

    def _codec(self) -> laz.Codec:
        records = self.layout.data_of(laz.KEY)
        codec = laz.Codec(records[0]) if records else None
        if codec is None or codec.point_size != self.point_format.size:
            raise ValueError("it is damaged: no record says how its points are compressed.")
        return codec

    def chunks(self, size: int) -> Iterator[Cloud]:
        counts = [min(size, self.count - start) for start in range(0, self.count, size)]
        for array in self.arrays(counts or [0]):
            yield cloud_of(self.records_of(array))

    def fields(self) -> Cloud:
        return cloud_of(self.records_of(np.zeros(0, self.point_format.dtype())))

    def require_room(self, name: str, values: np.ndarray) -> None:
        names = field_names(self.point_format)
        if name in names:
            scratch = self.records_of(np.zeros(len(values), self.point_format.dtype()))
            set_field(scratch, names[name], values)
            if not np.allclose(scratch[names[name]], values):
                raise ValueError(f"`{name}` has steps that are too coarse.")
        else:
            self.require_room_for_fields()
            extra_bytes.descriptor_of(name, values)

    def require_room_for_fields(self) -> None:
        if any(record.key == extra_bytes.KEY for record in self.layout.extended):
            raise ValueError("it cannot gain a field, since it describes its own after its points.")

    def system(self) -> System | None:
        return system_of(self.layout)

    def companions(self) -> list[Path]:
        beside = [self.path.with_suffix(suffix) for suffix in _WAVEFORM_SUFFIXES]
        return [path for path in beside if path.is_file()]

    def decompressed_size(self) -> int:
        return 0 if self.codec is None else self.count * self.point_format.size

    def decompressed_blocks(self) -> Iterator[np.ndarray]:
        return iter(()) if self.codec is None else self._blocks(CHUNK_POINTS)

    def records_of(self, array: np.ndarray) -> Any:
        return laspy.ScaleAwarePointRecord(array, self.point_format, self.scales, self.offsets)

    def arrays(self, counts: Sequence[int]) -> Iterator[np.ndarray]:
        """The points as they are stored, `counts` at a time."""
        dtype, pending = self.point_format.dtype(), np.zeros(0, np.uint8)
        blocks = self._blocks(min(max(counts, default=0), CHUNK_POINTS))
        for count in counts:
            size, parts = count * dtype.itemsize, [pending]
            while sum(map(len, parts)) < size:
                parts.append(next(blocks))
            parts = [part for part in parts if len(part)] or parts
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            yield joined[:size].view(dtype)
            pending = joined[size:]

    def _blocks(self, points: int) -> Iterator[np.ndarray]:
        """The bytes of about so many points at a time."""
        size = points * self.point_format.size
        if self.decompressed is not None:
            if self.decompressed.stat().st_size != self.decompressed_size():
                raise ValueError("it has changed since its points were decompressed.")
            yield from _blocks_of(self.decompressed, 0, self.decompressed_size(), size)
        elif self.codec is not None:
            for group in in_groups(self.stored_chunks, points):
                yield self._decompressed(self.codec, group)
        else:
            start = self.layout.header["points_start"]
            for block in _blocks_of(self.path, start, self.points_end, size):
                self._refuse_blanks(block)
                yield block

    def _refuse_blanks(self, block: np.ndarray) -> None:
        """A broken download may have its full size, and zeros where points are missing."""
        array = block.view(self.point_format.dtype())
        suspects = array[(array["X"] == 0) & (array["Y"] == 0)]
        blanks = suspects[~as_bytes(suspects).any(1)]
        if len(blanks) and not self._is_within_bounds(blanks):
            raise ValueError("it is damaged: some points are all zeros, and outside its bounds.")

    def _decompressed(self, codec: laz.Codec, group: Sequence[laz.Chunk]) -> np.ndarray:
        data = b"".join(self.layout.bytes_at(c.start, c.start + c.size) for c in group)
        block = codec.decompress(data, [(chunk.points, chunk.size) for chunk in group])
        # Damaged bytes decompress to nonsense. But a header's bounds may be wrong too, so points
        # outside them are only suspect. Sound ones compress to the same size again.
        ends = np.cumsum([chunk.points for chunk in group])[:-1]
        arrays = np.split(block.view(self.point_format.dtype()), ends)
        for chunk, array in zip(group, arrays, strict=True):
            if not self._is_within_bounds(array) and codec.compress([array])[1] != [chunk.size]:
                raise ValueError("its compressed points are damaged.")
        return block

    def _is_within_bounds(self, array: np.ndarray) -> bool:
        highs, lows = np.reshape(self.layout.header["bounds"], (3, 2)).T
        steps = np.array([(array[axis].min(), array[axis].max()) for axis in "XYZ"]).T
        ends, slack = steps * self.scales + self.offsets, np.abs(self.scales)
        return bool(np.all((ends >= lows - slack) & (ends <= highs + slack)))


def _blocks_of(path: Path, start: int, end: int, size: int) -> Iterator[np.ndarray]:
    # The pages of a memory map would count toward the process's memory.
    for place in range(start, end, size):
        yield np.fromfile(path, np.uint8, min(size, end - place), offset=place)


def in_groups(chunks: Iterable[laz.Chunk], points: int) -> Iterator[list[laz.Chunk]]:
    group: list[laz.Chunk] = []
    total = 0
    for chunk in chunks:
        group.append(chunk)
        total += chunk.points
        if total >= CHUNK_POINTS or (total >= points and len(group) >= _CHUNKS_AT_ONCE):
            yield group
            group, total = [], 0
    if group:
        yield group
