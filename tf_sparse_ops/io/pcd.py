"""The Point Cloud Library's PCD files: text, binary or compressed."""

import functools
import struct
from collections.abc import Iterator
from pathlib import Path

import lzf
import numpy as np

from tf_sparse_ops.io.cloud_file import RecordFile
from tf_sparse_ops.io.pcd_header import BINARY, COMPRESSED, PADDING, TEXT, Header
from tf_sparse_ops.io.records import (
    Cloud,
    chunks_of,
    mapped_bytes,
    require_count,
    require_count_in,
    require_nothing_in,
    to_records,
    write_array,
)
from tf_sparse_ops.io.text_rows import TextRows, as_text, exact_type

_BLOCK_SIZES = struct.Struct("<II")  # Compressed, and not.
_PACKED_COLOURS = ("rgb", "rgba")  # Their bits are the value, so they must stay float32.


class File(RecordFile):
    def __init__(self, path: Path) -> None:
        self.path, self.header = path, Header.of(path)
        self.count, self.body = self.header.count, mapped_bytes(path, self.header.size)
        self.stored_type, self._names = _record_type(self.header)
        self.dtype = self.stored_type[self._names]
        self.end = self.count * self.stored_type.itemsize  # Of the points in the body.
        if self.header.encoding == TEXT:
            self.rows = TextRows(self.body.tobytes())
            require_count(len(self.rows), self.count)
        elif self.header.encoding == BINARY:
            require_count_in(self.body, self.stored_type.itemsize, self.count)
            require_nothing_in(self.body[self.end :].tobytes().rstrip(b"\0"), self.count)
        elif self.count or len(self.body):
            self.end = self._end_of_block()

    def _end_of_block(self) -> int:
        if len(self.body) < _BLOCK_SIZES.size:
            raise ValueError("it is cut short before its compressed points.")
        compressed, whole = _BLOCK_SIZES.unpack_from(self.body.data)
        if whole != self.count * self.stored_type.itemsize:
            raise ValueError(
                f"it is damaged: its header declares {self.count} points of "
                f"{self.stored_type.itemsize} bytes, but it has {whole} bytes."
            )
        if len(self.body) < _BLOCK_SIZES.size + compressed:
            raise ValueError("its compressed points are cut short.")
        return _BLOCK_SIZES.size + compressed

    @functools.cached_property
    def stored(self) -> np.ndarray:
        """The records, with any padding."""
        if self.header.encoding == TEXT:
            return self.rows.parse(range(self.count), self.stored_type)
        if self.header.encoding == BINARY:
            return self.body[: self.end].view(self.stored_type)
        return _decompressed(self.body[_BLOCK_SIZES.size : self.end], self.count, self.stored_type)

    def records(self) -> np.ndarray:
        return self.stored[self._names]

    # PCL keeps descriptors in files of their own, which have no positions.
    def chunks(self, size: int) -> Iterator[Cloud]:
        return chunks_of(self.records(), size, needs_axes=False)

    def fields(self) -> Cloud:
        return next(chunks_of(np.zeros(0, self.dtype), 1, needs_axes=False))


def _record_type(header: Header) -> tuple[np.dtype, list[str]]:
    """Also the names of the fields that are not padding. A compressed file stores no other."""
    fields, names = [], []
    for number, (name, dtype) in enumerate(header.fields):
        if header.encoding == TEXT and name.lower() not in _PACKED_COLOURS:
            dtype = exact_type(dtype)
        if name != PADDING:
            names.append(name)
            fields.append((name, dtype))
        elif header.encoding != COMPRESSED:
            fields.append((f"padding {number}", dtype))
    return np.dtype(fields), names


def _decompressed(block: np.ndarray, count: int, dtype: np.dtype) -> np.ndarray:
    """In the block each field follows the last, and the values that a point has in it adjoin."""
    size = count * dtype.itemsize
    try:
        data = lzf.decompress(block.tobytes(), size) if size else b""
    except (ValueError, RuntimeError):
        data = None
    if data is None or len(data) != size:
        raise ValueError("its compressed points are damaged.")
    records, start = np.empty(count, dtype), 0
    for name in dtype.names or ():
        records[name] = np.frombuffer(data, dtype[name], count, start)
        start += count * dtype[name].itemsize
    return records


def _compressed(records: np.ndarray) -> bytes:
    data = b"".join(records[name].tobytes() for name in records.dtype.names or ())
    # LZF makes data that it cannot compress a few percent longer.
    block = lzf.compress(data, len(data) + len(data) // 16 + 64) if data else b""
    return _BLOCK_SIZES.pack(len(block), len(data)) + block


def write(path: Path, cloud: Cloud, like: File | None) -> None:
    header = Header() if like is None else like.header
    old = np.zeros(0, header.fields) if like is None else like.stored
    records = to_records(cloud, old)
    added = (records.dtype.names or ())[len(old.dtype.names or ()) :]
    is_copy = like is not None and len(records) == like.count
    with path.open("wb") as file:
        file.write(header.edited(len(records), [(name, records.dtype[name]) for name in added]))
        if header.encoding == TEXT:
            assert like is not None
            rows = range(like.count)
            file.write(like.rows.edited(rows, old, records) if is_copy else as_text(records))
            return
        if header.encoding == BINARY:
            write_array(file, records)
        elif like is not None and is_copy and records.tobytes() == old.tobytes():
            write_array(file, like.body[: like.end])  # Compressors differ, and nothing changed.
        else:
            file.write(_compressed(records))
        if like is not None and is_copy:
            write_array(file, like.body[like.end :])
