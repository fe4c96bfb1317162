"""Keeps the index of a COPC file whose points have not moved.

COPC is LAZ with one chunk for each node of an octree, and an index of where each chunk lies. New
values compress to other sizes, so the points are compressed in the same chunks again, and the
index gets their new places.
"""

import struct
from collections.abc import Sequence

import numpy as np

from tf_sparse_ops.io.las.layout import Layout
from tf_sparse_ops.io.las.laz import Chunk

USER = "copc"
INFO, INDEX = (USER, 1), (USER, 1000)

_ROOT_PAGE = struct.Struct("<QQ")  # Its place and size.
_ROOT_PAGE_AT = 40  # In the record INFO.
_ENTRY = np.dtype([("key", "<i4", 4), ("offset", "<u8"), ("size", "<i4"), ("points", "<i4")])
_IS_A_PAGE = -1  # As an entry's `points`.


def has_index(layout: Layout) -> bool:
    """Whether it has one in the usual place, after the points."""
    return any(record.key == INFO for record in layout.records) and any(
        record.key == INDEX for record in layout.extended
    )


def moved_info(info: bytes, shift: int) -> bytes:
    moved = bytearray(info)
    start, size = _ROOT_PAGE.unpack_from(info, _ROOT_PAGE_AT)
    _ROOT_PAGE.pack_into(moved, _ROOT_PAGE_AT, start + shift, size)
    return bytes(moved)


def moved_index(index: bytes, old: Sequence[Chunk], new: Sequence[Chunk], shift: int) -> bytes:
    """`shift` is how far the index itself moves. Its pages fill its record."""
    entries = np.frombuffer(index, _ENTRY).copy()
    is_page, has_points = entries["points"] == _IS_A_PAGE, entries["points"] > 0
    entries["offset"][is_page] = entries["offset"][is_page].astype(np.int64) + shift
    successors = {before.start: after for before, after in zip(old, new, strict=True)}
    chunks = [successors[start] for start in entries["offset"][has_points].tolist()]
    entries["offset"][has_points] = [chunk.start for chunk in chunks]
    entries["size"][has_points] = [chunk.size for chunk in chunks]
    return entries.tobytes()
