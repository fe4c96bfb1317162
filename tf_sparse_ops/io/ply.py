"""PLY files, as text or binary. The points are the element `vertex`."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tf_sparse_ops.io.cloud_file import RecordFile
from tf_sparse_ops.io.ply_header import Element, Header
from tf_sparse_ops.io.records import (
    Cloud,
    as_bytes,
    fitted,
    mapped_bytes,
    require_count,
    require_nothing_in,
    to_records,
    write_array,
)
from tf_sparse_ops.io.text_rows import TextRows, as_text, exact_type


class File(RecordFile):
    def __init__(self, path: Path) -> None:
        self.path, self.header = path, Header.of(path)
        self.count = self.header.vertex.size
        form = _TextBody if self.header.is_text else _BinaryBody
        self.body = form(self.header, mapped_bytes(path, self.header.size))
        self.dtype = self.body.dtype

    def records(self) -> np.ndarray:
        return self.body.records


def write(path: Path, cloud: Cloud, like: File | None) -> None:
    header = Header() if like is None else like.header
    old = np.zeros(0, header.vertex.record_type()) if like is None else like.records()
    known = ["points"] if like is None else like.fields()
    cloud = {n: v if n in known else _new_field(n, v, header) for n, v in cloud.items()}
    records = to_records(cloud, old)
    added = (records.dtype.names or ())[len(old.dtype.names or ()) :]
    with path.open("wb") as file:
        file.write(header.edited(len(records), [(name, records.dtype[name]) for name in added]))
        if like is not None and len(records) == like.count:
            like.body.copy(file, records)
        elif header.is_text:
            file.write(as_text(records))
        else:
            write_array(file, records)


def _new_field(name: str, values: np.ndarray, header: Header) -> np.ndarray:
    is_too_wide = values.dtype in (np.int64, np.uint64)  # PLY has no 64-bit integers.
    dtype = np.dtype(f"{values.dtype.kind}4") if is_too_wide else values.dtype
    return fitted(values, header.in_byte_order(dtype), name)


class _TextBody:
    def __init__(self, header: Header, body: np.ndarray) -> None:
        self._text, self._vertex = TextRows(body.tobytes()), header.vertex
        declared = self._vertex.record_type()
        self.dtype = np.dtype([(name, exact_type(declared[name])) for name in declared.names or ()])
        sizes = [element.size for element in header.elements]
        require_count(max(len(self._text) - sum(sizes) + self._vertex.size, 0), self._vertex.size)
        start = sum(sizes[: header.elements.index(self._vertex)])
        self._rows = range(start, start + self._vertex.size)
        self._places = self._single_values if self._vertex.has_lists else None

    def _single_values(self, words: list[bytes]) -> list[int]:
        places, place = [], 0
        for each in self._vertex.properties:
            if each.length_type is None:
                places.append(place)
            place += 1 if each.length_type is None else 1 + int(words[place])
        if place != len(words):
            raise ValueError(f"a point has {len(words)} values, where {place} are declared.")
        return places

    @functools.cached_property
    def records(self) -> np.ndarray:
        return self._text.parse(self._rows, self.dtype, self._places)

    def copy(self, file: BinaryIO, records: np.ndarray) -> None:
        file.write(self._text.edited(self._rows, self.records, records, self._places))


class _BinaryBody:
    def __init__(self, header: Header, body: np.ndarray) -> None:
        self._body, self._vertex, self.dtype = body, header.vertex, header.vertex.record_type()
        end = 0
        for element in header.elements:
            start, end = end, _end_of(element, body, end)
            if element is self._vertex:
                self._start, self._end = start, end
            elif element.name == "face" and element.size:
                _require_first_face(element, body, start, self._vertex.size)
        require_nothing_in(body[end:].tobytes(), self._vertex.size)

    @functools.cached_property
    def _layout_with_lists(self) -> tuple[np.ndarray, list[int]]:
        """Which bytes of the points belong to no list, and where each point ends."""
        rows = self._body[self._start : self._end]
        is_single, ends = np.ones(len(rows), bool), []
        for lists, end in _walk(self._vertex, rows, 0):
            ends.append(end)
            for place in lists:
                is_single[place] = False
        return is_single, ends

    @functools.cached_property
    def records(self) -> np.ndarray:
        rows = self._body[self._start : self._end]
        if self._vertex.has_lists:
            rows = rows[self._layout_with_lists[0]]
        return rows.view(self.dtype)

    def copy(self, file: BinaryIO, records: np.ndarray) -> None:
        rows = records
        if self._vertex.has_lists:
            is_single, ends = self._layout_with_lists
            own, added = np.split(as_bytes(records), [self.dtype.itemsize], 1)
            rows = np.array(self._body[self._start : self._end])
            rows[is_single] = own.ravel()
            rows = np.insert(rows, np.repeat(np.array(ends, int), added.shape[1]), added.ravel())
        for part in (self._body[: self._start], rows, self._body[self._end :]):
            write_array(file, part)


def _require_first_face(faces: Element, body: np.ndarray, start: int, points: int) -> None:
    """With a wrong count of points, the faces are read out of step, and may still end in place."""
    lists = [each for each in faces.properties if each.length_type is not None]
    for each, place in zip(lists, next(_walk(faces, body, start))[0], strict=True):
        if each.name in ("vertex_indices", "vertex_index") and each.length_type is not None:
            corners = body[place][each.length_type.itemsize :].view(each.dtype)
            if len(corners) < 3 or corners.min() < 0 or corners.max() >= points:
                raise ValueError(f"it is damaged: its first face is not among its {points} points.")


def _end_of(element: Element, body: np.ndarray, start: int) -> int:
    """Where an element ends in a binary body, which must hold all of it."""
    if not element.has_lists or not element.size:
        size = element.record_type().itemsize
        if start + element.size * size > len(body):
            raise ValueError(
                f"it is cut short: its header declares {element.size} of `{element.name}`, but "
                f"it has {(len(body) - start) // size}."
            )
        return start + element.size * size
    # Usually all rows are like the first, as triangles are, and need not be walked.
    lists, first_end = next(_walk(element, body, start))
    end = start + element.size * (first_end - start)
    if end <= len(body):
        rows = body[start:end].reshape(element.size, -1)
        widths = [p.length_type.itemsize for p in element.properties if p.length_type is not None]
        lengths = [rows[:, s.start - start :][:, :w] for s, w in zip(lists, widths, strict=True)]
        if all((length == length[0]).all() for length in lengths):
            return end
    return max(end for _, end in _walk(element, body, start))


def _walk(element: Element, body: np.ndarray, place: int) -> Iterator[tuple[list[slice], int]]:
    """For each row: where its lists lie, with their lengths, and where it ends."""
    data = body.data
    for _ in range(element.size):
        lists = []
        for each in element.properties:
            start = place
            if each.length_type is None:
                place += each.dtype.itemsize
                continue
            place += each.length_type.itemsize
            is_big = each.length_type.byteorder == ">"
            length = int.from_bytes(data[start:place], "big" if is_big else "little")
            place += length * each.dtype.itemsize
            lists.append(slice(start, place))
        if place > len(body):
            raise ValueError(f"it is cut short in its element `{element.name}`.")
        yield lists, place
