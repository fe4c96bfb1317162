"""Keeps the index of a COPC file whose points have not moved. laspy only reads such files.

COPC is LAZ with one chunk for each node of an octree, and an index of where each chunk lies. New
values compress to other sizes, so the points are compressed in the same chunks again, and the
index gets their new places. Everything else is copied byte for byte.
"""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

# Places in the file, from the specifications of LAS 1.4 and COPC 1.0.
_EVLR_START_AT = 235
_ROOT_PAGE_AT = 469
_ENTRY = np.dtype([("key", "<i4", 4), ("offset", "<u8"), ("size", "<i4"), ("points", "<i4")])
_IS_A_PAGE = -1  # As an entry's `points`.


def has_index(header: laspy.LasHeader) -> bool:
    """Whether it has one in the usual place, after the points."""
    records = header.vlrs, header.evlrs or ()
    return all(any(record.user_id == "copc" for record in group) for group in records)


def remove_index(header: laspy.LasHeader) -> None:
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]


def rewrite(source: Path, header: laspy.LasHeader, chunks: Iterable[Any], path: Path) -> None:
    """Writes `source` again, with the records of `chunks` in place of its own."""
    compression = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    with source.open("rb") as old, path.open("w+b") as new:
        front = bytearray(old.read(header.offset_to_point_data))
        counts, old_starts = _chunk_table(old, header, compression)
        new.write(front)
        compressor = lazrs.LasZipCompressor(new, compression)
        for records in _regrouped(chunks, counts):
            compressor.compress_chunks([records])
        compressor.done()
        shift = new.seek(0, 2) - header.start_of_first_evlr
        _, new_starts = _chunk_table(new, header, compression)

        old.seek(header.start_of_first_evlr)
        back = bytearray(old.read())
        root, root_size = struct.unpack_from("<QQ", front, _ROOT_PAGE_AT)
        pages = [(root, root_size)]
        while pages:
            start, size = pages.pop()
            at = start - header.start_of_first_evlr
            entries = np.frombuffer(back, _ENTRY, size // _ENTRY.itemsize, at)
            is_page, has_points = entries["points"] == _IS_A_PAGE, entries["points"] > 0
            pages += entries[["offset", "size"]][is_page].tolist()
            entries["offset"][is_page] = entries["offset"][is_page].astype(np.int64) + shift
            chunk = np.searchsorted(old_starts, entries["offset"][has_points])
            entries["offset"][has_points] = new_starts[chunk]
            entries["size"][has_points] = np.diff(new_starts)[chunk]
        new.seek(0, 2)
        new.write(back)
        for at, offset in ((_EVLR_START_AT, header.start_of_first_evlr), (_ROOT_PAGE_AT, root)):
            new.seek(at)
            new.write(struct.pack("<Q", offset + shift))


def _chunk_table(file: BinaryIO, header: laspy.LasHeader, compression: Any) -> tuple[Any, Any]:
    """The points of each chunk that has any. Also where each starts, and where the last ends."""
    file.seek(header.offset_to_point_data)
    counts, sizes = np.reshape(lazrs.read_chunk_table(file, compression), (-1, 2)).T
    starts = header.offset_to_point_data + 8 + np.cumsum([0, *sizes])  # After the table's offset.
    return counts[counts > 0], starts[[*(counts > 0), True]]


def _regrouped(chunks: Iterable[Any], counts: Iterable[int]) -> Iterator[bytes]:
    """The bytes of `counts` records at a time."""
    pending, remaining = None, iter(chunks)
    for count in counts:
        while pending is None or len(pending) < count:
            more = next(remaining).array
            pending = more if pending is None else np.concatenate([pending, more])
        yield pending[:count].tobytes()
        pending = pending[count:]
