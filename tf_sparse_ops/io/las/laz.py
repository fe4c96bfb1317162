"""Compressed points. They lie in chunks, each compressed alone, with a table of those at the end.

lazrs only ever gets memory to work on. Given a file, it would turn a full disk, and Ctrl-C, into
errors of its own.
"""

import contextlib
import io
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import lazrs
import numpy as np

from tf_sparse_ops.io.cloud_file import is_forked_child
from tf_sparse_ops.io.las.layout import Layout

KEY = "laszip encoded", 22204

# The compressors. The first is from before there were chunks. The last counts each one's points.
_UNCHUNKED, _CHUNKED, _LAYERED = 1, 2, 3
_VARIABLE = 0xFFFFFFFF  # As the size of a chunk: the table then has each one's count.
_CHUNK_SIZE_AT, _INDEX_START_AT = 12, 24  # In the record.
_OFFSET = struct.Struct("<q")  # Of the table. It comes before the first chunk.
_DAMAGED = "its compressed points are cut short or damaged"


class Chunk(NamedTuple):
    points: int
    start: int
    size: int  # In bytes.


class Codec:
    """What the file's record says about its compression."""

    def __init__(self, record: bytes) -> None:
        self.record = record
        [self.compressor] = struct.unpack_from("<H", record)
        [self.chunk_size] = struct.unpack_from("<I", record, _CHUNK_SIZE_AT)
        if self.compressor not in (_UNCHUNKED, _CHUNKED, _LAYERED):
            raise ValueError(f"its points have an unknown compressor, {self.compressor}.")
        # To lazrs, all are chunks of any size.
        general = bytearray(record)
        struct.pack_into("<H", general, 0, max(self.compressor, _CHUNKED))
        struct.pack_into("<I", general, _CHUNK_SIZE_AT, _VARIABLE)
        with _plain_errors():
            self._general = lazrs.LazVlr(bytes(general))
        self.point_size = self._general.item_size()

    @classmethod
    def new(cls, point_format: int, extra_bytes: int, *, is_variable: bool) -> "Codec":
        own = lazrs.LazVlr.new_for_compression(point_format, extra_bytes, is_variable)
        return cls(bytes(own.record_data()))

    @property
    def has_table(self) -> bool:
        return self.compressor != _UNCHUNKED

    @property
    def is_variable(self) -> bool:
        return self.has_table and self.chunk_size == _VARIABLE

    def counts_for(self, count: int) -> list[int]:
        """The points in each chunk, where that follows from their total."""
        size = 50_000 if self.is_variable else self.chunk_size if self.has_table else max(count, 1)
        return [min(size, count - start) for start in range(0, count, size)]

    def moved(self, shift: int) -> bytes:
        """The record, if what follows the points moves. LAStools may append an index there."""
        record = bytearray(self.record)
        [start] = _OFFSET.unpack_from(record, _INDEX_START_AT)
        _OFFSET.pack_into(record, _INDEX_START_AT, start + shift if start > 0 else start)
        return bytes(record)

    def decompress(self, data: bytes, table: Sequence[tuple[int, int]]) -> np.ndarray:
        """`table` has the points and the bytes of each chunk in `data`."""
        output = np.empty(sum(count for count, _ in table) * self.point_size, np.uint8)
        record = self._general.record_data()
        with _plain_errors():
            if not is_forked_child():
                lazrs.decompress_points_with_chunk_table(data, record, output, list(table))
                return output
            stream = io.BytesIO()
            stream.write(_OFFSET.pack(_OFFSET.size + len(data)) + data)
            lazrs.write_chunk_table(stream, list(table), self._general)
            stream.seek(0)
            lazrs.LasZipDecompressor(stream, record).decompress_many(output)
        return output

    def compress(self, chunks: Sequence[np.ndarray]) -> tuple[bytes, list[int]]:
        """Their bytes, one after another, and the size of each."""
        stream = io.BytesIO()
        kind = lazrs.LasZipCompressor if is_forked_child() else lazrs.ParLasZipCompressor
        with _plain_errors():
            compressor = kind(stream, self._general)
            compressor.compress_chunks([chunk.tobytes() for chunk in chunks])
            compressor.done()
            stream.seek(0)
            sizes = [size for _, size in lazrs.read_chunk_table(stream, self._general)]
        sizes = sizes[: len(chunks)]
        return stream.getvalue()[_OFFSET.size :][: sum(sizes)], sizes

    def table_bytes(self, chunks: Sequence[Chunk]) -> bytes:
        stream = io.BytesIO()
        table = [(chunk.points, chunk.size) for chunk in chunks]
        lazrs.write_chunk_table(stream, table, lazrs.LazVlr(self.record))
        return stream.getvalue()


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # A panic in Rust is no `Exception`, and cannot be imported.
        if isinstance(error, lazrs.LazrsError) or type(error).__name__ == "PanicException":
            raise ValueError(f"{_DAMAGED} ({error}).") from error
        raise


def find_chunks(layout: Layout, codec: Codec, count: int) -> tuple[list[Chunk], int]:
    """The chunks that have points, which must be `count` in all. Also where their table ends."""
    start, end = layout.header["points_start"], layout.end_of_room_for_points()
    if start == end and count == 0:
        return [], end
    if codec.has_table:
        table, end = _read_table(layout, codec, start, end)
        start += _OFFSET.size
    else:
        table = [(0, end - start)]
    starts = np.cumsum([start, *(size for _, size in table)]).tolist()
    # A chunk starts with a whole point. Some writers end on one that has none.
    chunks = [Chunk(n, at, size) for (n, size), at in zip(table, starts, strict=False)]
    chunks = [chunk for chunk in chunks if chunk.size > codec.point_size]
    if codec.is_variable:
        chunks = [chunk for chunk in chunks if chunk.points]
    else:
        counts = _fixed_counts(layout, codec, chunks, count)
        chunks = [chunk._replace(points=n) for chunk, n in zip(chunks, counts, strict=True)]
    found = sum(chunk.points for chunk in chunks)
    if found != count:
        raise ValueError(f"it is damaged: its header declares {count} points, but it has {found}.")
    if chunks and codec.compressor != _LAYERED:
        _require_count_of(layout, codec, chunks[-1], count)
    return [chunk for chunk in chunks if chunk.points], end


def _read_table(
    layout: Layout, codec: Codec, start: int, end: int
) -> tuple[list[tuple[int, int]], int]:
    if end < start + _OFFSET.size:
        raise ValueError(f"{_DAMAGED}.")
    [place] = _OFFSET.unpack(layout.bytes_at(start, start + _OFFSET.size))
    if place == -1:  # Its writer could not go back, and put the offset last.
        [place] = _OFFSET.unpack(layout.bytes_at(layout.size - _OFFSET.size, layout.size))
    room = place - start - _OFFSET.size
    if room < 0 or place + 8 > end:
        raise ValueError(f"{_DAMAGED}.")
    stream = io.BytesIO(layout.bytes_at(place, end))
    _, length = struct.unpack_from("<II", stream.getvalue())
    if length > room + 1:
        raise ValueError(f"{_DAMAGED}.")
    with _plain_errors():
        table = lazrs.read_chunk_table_only(stream, lazrs.LazVlr(codec.record)) if length else []
    if sum(size for _, size in table) > room:
        raise ValueError(f"{_DAMAGED}.")
    # The table's length is not stored. It reaches to whatever is known to follow.
    [index] = _OFFSET.unpack_from(codec.record, _INDEX_START_AT)
    return table, index if place < index < end else end


def _fixed_counts(layout: Layout, codec: Codec, chunks: Sequence[Chunk], count: int) -> list[int]:
    if codec.compressor == _LAYERED and chunks:
        at = chunks[-1].start + codec.point_size
        last = int.from_bytes(layout.bytes_at(at, at + 4), "little")
        return [codec.chunk_size] * (len(chunks) - 1) + [last]
    expected = -(-count // codec.chunk_size) if codec.has_table else min(count, 1)
    if expected != len(chunks):
        more = "more" if len(chunks) > expected else "fewer"
        raise ValueError(f"it is damaged: its header declares {count} points, but it has {more}.")
    return codec.counts_for(count)


def _require_count_of(layout: Layout, codec: Codec, last: Chunk, count: int) -> None:
    """The last chunk does not count its points. But the right number needs its every byte."""
    data = layout.bytes_at(last.start, last.start + last.size)

    def fits_in(size: int) -> bool:
        try:
            codec.decompress(data[:size], [(last.points, size)])
        except ValueError:
            return False
        return True

    if not fits_in(len(data)) or fits_in(len(data) - 1):
        raise ValueError(
            f"it is damaged: its header's count of points, {count}, does not fit them."
        )


class ChunkWriter:
    """Writes chunks from the file's present place on, and then their table."""

    def __init__(self, file: BinaryIO, codec: Codec) -> None:
        self._file, self._codec, self._start = file, codec, file.tell()
        self.chunks: list[Chunk] = []
        file.write(bytes(_OFFSET.size if codec.has_table else 0))

    def write(self, parts: Sequence[np.ndarray]) -> None:
        data, sizes = self._codec.compress(parts)
        starts = np.cumsum([self._file.tell(), *sizes]).tolist()
        self.chunks += map(Chunk, map(len, parts), starts, sizes)
        self._file.write(data)

    def finish(self) -> None:
        if self._codec.has_table:
            place = self._file.tell()
            self._file.seek(self._start)
            self._file.write(_OFFSET.pack(place))
            self._file.seek(place)
            self._file.write(self._codec.table_bytes(self.chunks))
