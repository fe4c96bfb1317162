"""The header of a PCD file, read as the Point Cloud Library reads it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tf_sparse_ops.io.records import require_word, unique_names
from tf_sparse_ops.io.text_rows import header_of

PADDING = "_"  # The name of bytes between fields.
TEXT, BINARY, COMPRESSED = "ascii", "binary", "binary_compressed"

_KEYS = ("VERSION", "FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "VIEWPOINT", "POINTS")
_HEADER = re.compile(rb"\A.*?^[ \t]*DATA[ \t]+\S+[ \t\r]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_SIZES = {"F": (4, 8), "I": (1, 2, 4, 8), "U": (1, 2, 4, 8)}
_BYTE_ORDER_MARK = "\xef\xbb\xbf"
_EMPTY = b"""# .PCD v0.7 - Point Cloud Data file format
VERSION 0.7
FIELDS x y z
SIZE 8 8 8
TYPE F F F
COUNT 1 1 1
WIDTH 0
HEIGHT 1
VIEWPOINT 0 0 0 1 0 0 0
POINTS 0
DATA binary
"""


class Header:
    """It keeps its own bytes. Latin-1 turns any bytes into text and back."""

    def __init__(self, text: bytes = _EMPTY) -> None:
        self.size = len(text)
        self._lines = [line.decode("latin-1") for line in text.splitlines(keepends=True)]
        self._places: dict[str, int] = {}
        for place, line in enumerate(self._lines):
            key, *_ = line.removeprefix(_BYTE_ORDER_MARK).split() or ["#"]
            key = "FIELDS" if key == "COLUMNS" else key
            if key.startswith("#"):
                continue
            if key not in (*_KEYS, "DATA") or key in self._places:
                raise ValueError(f"its header has a line that it must not: {line.strip()[:60]!r}.")
            self._places[key] = place
        self.encoding = self._words("DATA")[0]
        if self.encoding not in (TEXT, BINARY, COMPRESSED):
            raise ValueError(f"its points are stored in an unknown way: {self.encoding!r}.")
        self.count, self.fields = self._count(), self._fields()

    @classmethod
    def of(cls, path: Path) -> "Header":
        return cls(header_of(path, _HEADER, "PCD"))

    def _words(self, key: str, default: Sequence[str] = ()) -> list[str]:
        if key not in self._places:
            return list(default)
        return re.findall(r"[^ \t\r\n]+", self._lines[self._places[key]])[1:]

    def _numbers(self, key: str, length: int, default: int) -> list[int]:
        words = self._words(key, [str(default)] * length)
        if len(words) != length or not all(word.isascii() and word.isdecimal() for word in words):
            raise ValueError(f"its line {key} must have {length} whole numbers, but has {words}.")
        return list(map(int, words))

    def _count(self) -> int:
        if not {"POINTS", "WIDTH"} & self._places.keys():
            raise ValueError("its header has no line POINTS.")
        area = self._numbers("WIDTH", 1, 0)[0] * self._numbers("HEIGHT", 1, 1)[0]
        [count] = self._numbers("POINTS", 1, area)
        if "WIDTH" in self._places and count != area:
            raise ValueError(f"it is damaged: POINTS is {count}, and WIDTH times HEIGHT is {area}.")
        return count

    def _fields(self) -> list[tuple[str, np.dtype]]:
        """With the padding, and without fields whose count is 0, which take no room."""
        names = [word.encode("latin-1").decode(errors="replace") for word in self._words("FIELDS")]
        sizes, counts = self._numbers("SIZE", len(names), 4), self._numbers("COUNT", len(names), 1)
        kinds = self._words("TYPE", "F" * len(names))
        if len(kinds) != len(names):
            raise ValueError(f"its line TYPE must have {len(names)} letters, but has {kinds}.")
        fields = []
        for name, own, kind, size, count in zip(
            names, unique_names(names), kinds, sizes, counts, strict=True
        ):
            if count and size not in _SIZES.get(kind, ()):
                raise ValueError(f"its field {name} has an unknown type: {kind} of {size} bytes.")
            if count:
                dtype = np.dtype((f"<{kind.lower()}{size}", (count,) if count > 1 else ()))
                fields.append((PADDING if name == PADDING else own, dtype))
        if all(name == PADDING for name, _ in fields):
            raise ValueError("its header has no fields.")
        return fields

    def edited(self, count: int, added: Sequence[tuple[str, np.dtype]]) -> bytes:
        """For `count` points, which have further fields."""
        lines, old = list(self._lines), len(self._words("FIELDS"))
        if count != self.count:
            for key, value in (("WIDTH", count), ("HEIGHT", 1), ("POINTS", count)):
                if key in self._places:
                    lines[self._places[key]] = f"{key} {value}\n"
        for name, dtype in added:
            require_word(name)
            if dtype.base.itemsize not in _SIZES.get(dtype.base.kind.upper(), ()) or dtype.ndim > 1:
                raise ValueError(f"this format has no type for `{name}`, which is {dtype}.")
        additions = {  # For each line: its default word, and those that it gains.
            "FIELDS": ("", [name for name, _ in added]),
            "SIZE": ("4", [str(dtype.base.itemsize) for _, dtype in added]),
            "TYPE": ("F", [dtype.base.kind.upper() for _, dtype in added]),
            "COUNT": ("1", [str(dtype.itemsize // dtype.base.itemsize) for _, dtype in added]),
        }
        place = 0
        for key, (default, words) in additions.items() if added else ():
            if key in self._places:
                place = self._places[key]
                kept = lines[place].rstrip(" \t\r\n")
                lines[place] = " ".join([kept, *words]) + lines[place][len(kept) :]
            elif set(words) != {default}:  # The line is needed now. PCL wants it in this order.
                lines[place] += " ".join([key, *[default] * old, *words]) + "\n"
        return "".join(lines).encode("latin-1")
