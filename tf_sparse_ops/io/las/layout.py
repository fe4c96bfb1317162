"""Where the parts of a LAS file lie: its header, its records, its points, and what follows them."""

import struct
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

# Each value's place and form in the header, from the specification of LAS 1.4.
_HEADER = {
    "encoding": (6, "<H"),
    "minor_version": (25, "<B"),
    "header_size": (94, "<H"),
    "points_start": (96, "<I"),
    "record_count": (100, "<I"),
    "format": (104, "<B"),
    "point_size": (105, "<H"),
    "legacy_count": (107, "<I"),
    "legacy_returns": (111, "<5I"),
    "scales": (131, "<3d"),
    "offsets": (155, "<3d"),
    "bounds": (179, "<6d"),  # The highest and the lowest of each axis in turn.
    "waveform_start": (227, "<Q"),  # From LAS 1.3 on.
    "extended_start": (235, "<Q"),  # From LAS 1.4 on, as are the rest.
    "extended_count": (243, "<I"),
    "count": (247, "<Q"),
    "returns": (255, "<15Q"),
}
_HEADER_SIZES = (227, 227, 227, 235, 375)  # By minor version.
_RECORD_HEAD = struct.Struct("<H16sHH32s")
_EXTENDED_HEAD = struct.Struct("<H16sHQ32s")
_LONGEST_RECORD = 0xFFFF

COMPRESSION_BITS = 0xC0  # In the header's format.
Key = tuple[str, int]  # What a record is: its user, and its number.


class Header:
    """The header's values by name. One that the version lacks is 0, and stays so."""

    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        self._end = _HEADER_SIZES[min(data[_HEADER["minor_version"][0]], 4)]

    def __getitem__(self, name: str) -> Any:
        place, form = _HEADER[name]
        if place >= self._end:
            return 0
        values = struct.unpack_from(form, self.data, place)
        return values if len(values) > 1 else values[0]

    def set(self, name: str, *values: float) -> None:
        place, form = _HEADER[name]
        if place < self._end:
            struct.pack_into(form, self.data, place, *values)


class Record(NamedTuple):
    """One of those between the header and the points."""

    head: bytes
    data: bytes

    @classmethod
    def new(cls, key: Key, description: str, data: bytes) -> "Record":
        head = _RECORD_HEAD.pack(0, key[0].encode(), key[1], 0, description.encode())
        return cls(head, b"").with_data(data)

    @property
    def key(self) -> Key:
        return _key_of(self.head)

    def with_data(self, data: bytes) -> "Record":
        if len(data) > _LONGEST_RECORD:
            raise ValueError(f"it has no room for a record of {len(data)} bytes.")
        reserved, user, number, _, description = _RECORD_HEAD.unpack(self.head)
        return Record(_RECORD_HEAD.pack(reserved, user, number, len(data), description), data)


class ExtendedRecord(NamedTuple):
    """One of those after the points. It may be large, so only its place is kept."""

    key: Key
    start: int
    end: int

    @property
    def data_start(self) -> int:
        return self.start + _EXTENDED_HEAD.size


def _key_of(head: bytes) -> Key:
    _, user, number = struct.unpack_from("<H16sH", head)
    return user.partition(b"\0")[0].decode("latin-1"), number


class Layout:
    """Refuses a file that ends before one of its parts does."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        with path.open("rb") as file:
            self.header = _read_header(file)
            front = _read(file, self.header["points_start"] - file.tell(), "its header")
            self.records, self.gap = _split_records(front, self.header["record_count"])
            self.extended = self._read_extended(file)

    def _read_extended(self, file: BinaryIO) -> list[ExtendedRecord]:
        records, end = [], self.header["extended_start"]
        for _ in range(self.header["extended_count"]):
            start = file.seek(min(end, self.size))
            head = _read(file, _EXTENDED_HEAD.size, "the records after its points")
            end = file.tell() + _EXTENDED_HEAD.unpack(head)[3]
            if end > self.size or start < self.header["points_start"]:
                raise ValueError("it is cut short or damaged in the records after its points.")
            records.append(ExtendedRecord(_key_of(head), start, end))
        return records

    def data_of(self, key: Key) -> list[bytes]:
        """Of every record of one kind, before the points and after them."""
        found = [record.data for record in self.records if record.key == key]
        extended = [record for record in self.extended if record.key == key]
        return found + [self.bytes_at(record.data_start, record.end) for record in extended]

    def bytes_at(self, start: int, end: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def end_of_room_for_points(self) -> int:
        starts = [self.header["waveform_start"], *(record.start for record in self.extended)]
        return min([self.size, *(each for each in starts if each >= self.header["points_start"])])


def _read(file: BinaryIO, size: int, part: str) -> bytes:
    data = file.read(max(size, 0))
    if len(data) != size:
        raise ValueError(f"it is cut short or damaged in {part}.")
    return data


def _read_header(file: BinaryIO) -> Header:
    if file.read(4) != b"LASF":
        raise ValueError("it is cut short, or is no LAS file: it does not start with LASF.")
    file.seek(0)
    first = Header(_read(file, _HEADER_SIZES[0], "its header"))
    if first["header_size"] < _HEADER_SIZES[min(first["minor_version"], 4)]:
        raise ValueError("it is damaged: its header is too short for its version.")
    rest = _read(file, first["header_size"] - len(first.data), "its header")
    return Header(bytes(first.data) + rest)


def _split_records(front: bytes, count: int) -> tuple[list[Record], bytes]:
    """The records, and the bytes between them and the points."""
    records, place = [], 0
    for _ in range(count):
        head = front[place : place + _RECORD_HEAD.size]
        if len(head) < _RECORD_HEAD.size:  # Some writers count a record that they leave out.
            break
        start = place + len(head)
        place = start + _RECORD_HEAD.unpack(head)[3]
        if place > len(front):
            raise ValueError("it is damaged: a record in its header runs into its points.")
        records.append(Record(head, front[start:place]))
    return records, front[place:]
