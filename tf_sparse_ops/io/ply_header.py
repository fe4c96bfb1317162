"""The header of a PLY file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops.io.records import require_word
from tf_sparse_ops.io.text_rows import header_of

VERTEX = "vertex"

_HEADER = re.compile(
    rb"\A(?:\xef\xbb\xbf)?ply\s.*?^[ \t]*end_header[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE
)
_BYTE_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPE_NAMES = {
    "int8": "char",
    "uint8": "uchar",
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "float32": "float",
    "float64": "double",
}
# Either name may be used. 64-bit integers are not standard, but some tools write them.
_TYPES = {name: numpy for numpy, own in _TYPE_NAMES.items() for name in (numpy, own)}
_TYPES |= {"int64": "int64", "uint64": "uint64"}
_EMPTY = b"""ply
format binary_little_endian 1.0
element vertex 0
property double x
property double y
property double z
end_header
"""


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length_type: np.dtype | None  # Of a list, which starts with its length.
    line: int


class Element(NamedTuple):
    name: str
    size: int  # In rows.
    line: int
    properties: list[Property]

    @property
    def has_lists(self) -> bool:
        return any(each.length_type is not None for each in self.properties)

    def record_type(self) -> np.dtype:
        """Of the properties that are not lists."""
        single = [each for each in self.properties if each.length_type is None]
        return np.dtype([(each.name, each.dtype) for each in single])


class Header:
    def __init__(self, text: bytes = _EMPTY) -> None:
        self.size, self._lines = len(text), text.splitlines(keepends=True)
        self.elements: list[Element] = []
        self.encoding = ""
        for place, line in enumerate(self._lines[1:-1], 1):
            try:
                self._read_line(place, [word.decode(errors="replace") for word in line.split()])
            except (KeyError, IndexError, ValueError):
                raise ValueError(
                    f"its header has a line that it must not: {line[:60]!r}."
                ) from None
        names = [element.name for element in self.elements]
        if names.count(VERTEX) != 1:
            raise ValueError(f"it must have one element `vertex`, but has {names}.")
        self.vertex = self.elements[names.index(VERTEX)]

    @classmethod
    def of(cls, path: Path) -> "Header":
        return cls(header_of(path, _HEADER, "PLY"))

    @property
    def is_text(self) -> bool:
        return self.encoding == "ascii"

    def _read_line(self, place: int, words: list[str]) -> None:
        match words:
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", encoding, _] if encoding in _BYTE_ORDERS and not self.encoding:
                self.encoding = encoding
            case ["element", name, size] if size.isdecimal():
                self.elements.append(Element(name, int(size), place, []))
            case ["property", *_, name] if name in (p.name for p in self.elements[-1].properties):
                raise ValueError
            case ["property", "list", length, kind, name] if self._type(length).kind != "f":
                found = Property(name, self._type(kind), self._type(length), place)
                self.elements[-1].properties.append(found)
            case ["property", kind, name]:
                self.elements[-1].properties.append(Property(name, self._type(kind), None, place))
            case _:
                raise ValueError

    def _type(self, name: str) -> np.dtype:
        return self.in_byte_order(np.dtype(_TYPES[name]))

    def in_byte_order(self, dtype: np.dtype) -> np.dtype:
        return dtype.newbyteorder(">" if _BYTE_ORDERS[self.encoding] == ">" else "<")

    def edited(self, count: int, added: Sequence[tuple[str, np.dtype]]) -> bytes:
        """For `count` points, which have further fields.

        Faces refer to points by their numbers, so with another count only the points are left.
        """
        lines = list(self._lines)
        ending = b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
        if count != self.vertex.size:
            for element in self.elements:
                lines[element.line] = b""
                for each in element.properties:
                    if element is not self.vertex or each.length_type is not None:
                        lines[each.line] = b""
            lines[self.vertex.line] = b"element vertex %d" % count + ending
        for name, dtype in added:
            require_word(name)
            if dtype.name not in _TYPE_NAMES:
                raise ValueError(
                    f"this format takes one number a point in each field, but `{name}` is {dtype}."
                )
            line = f"property {_TYPE_NAMES[dtype.name]} {name}".encode() + ending
            lines[self.vertex.properties[-1].line] += line
        return b"".join(lines)
