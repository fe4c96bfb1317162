"""The text that PCD and PLY have in common: a header, and perhaps a line for each point."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tf_sparse_ops.io.records import are_same, fitted

# Given the words of a line, the places of those that are its record's values.
Places = Callable[[list[bytes]], Sequence[int]]

_WORD = re.compile(rb"(\S+)")
_LONGEST_HEADER = 1 << 20


def header_of(path: Path, pattern: re.Pattern[bytes], format_name: str) -> bytes:
    with path.open("rb") as file:
        found = pattern.match(file.read(_LONGEST_HEADER))
    if found is None:
        raise ValueError(f"it is cut short, or is no {format_name} file: it has no whole header.")
    return found[0]


def exact_type(dtype: np.dtype) -> np.dtype:
    """Floats are read as float64, since text has more digits than a declared `float` holds."""
    return np.dtype((np.float64, dtype.shape)) if dtype.base.kind == "f" else dtype


class TextRows:
    """The lines of a text. Rows are numbered among those that are not blank."""

    def __init__(self, text: bytes) -> None:
        self._lines = text.splitlines(keepends=True)
        self._numbers = np.flatnonzero([not line.isspace() for line in self._lines])

    def __len__(self) -> int:
        return len(self._numbers)

    def lines(self, rows: range) -> list[bytes]:
        return [self._lines[number] for number in self._numbers[rows.start : rows.stop].tolist()]

    def parse(self, rows: range, dtype: np.dtype, places: Places | None = None) -> np.ndarray:
        if not rows:
            return np.zeros(0, dtype)
        lines = self.lines(rows)
        if places is not None:
            lines = [b" ".join(w[i] for i in places(w)) for w in map(bytes.split, lines)]
        # Some tools write whole numbers as 7.0. float64 holds all but the widest exactly.
        fields = [(name, dtype[name]) for name in dtype.names or ()]
        wide = [(n, t.base if t.base.itemsize == 8 else "f8", t.shape) for n, t in fields]
        try:
            values = np.loadtxt(lines, wide, comments=None, ndmin=1, encoding="latin-1")
        except ValueError as error:
            cause = str(error).partition(";")[0]
            raise ValueError(f"its points are cut short or damaged: {cause}") from error
        records = np.empty(len(values), dtype)
        for name, field_type in fields:
            records[name] = fitted(values[name], field_type.base, name)
        return records

    def edited(
        self, rows: range, old: np.ndarray, new: np.ndarray, places: Places | None = None
    ) -> bytes:
        """The whole text, with new words only where `new` differs. Further fields end a line."""
        old_columns, new_columns = _columns(old), _columns(new)
        added = [_words(column) for column in new_columns[len(old_columns) :]]
        changes = [
            (index, (~are_same(before, after)).tolist(), _words(after))
            for index, (before, after) in enumerate(zip(old_columns, new_columns, strict=False))
            if not are_same(before, after).all()
        ]
        lines = list(self._lines)
        for row, number in enumerate(self._numbers[rows.start : rows.stop].tolist()):
            parts = _WORD.split(lines[number])  # The words are the odd ones.
            where = range(len(old_columns)) if places is None else places(parts[1::2])
            for index, is_changed, words in changes:
                if is_changed[row]:
                    parts[2 * where[index] + 1] = words[row]
            parts[-2] = b" ".join([parts[-2], *(words[row] for words in added)])
            lines[number] = b"".join(parts)
        return b"".join(lines)


def as_text(records: np.ndarray) -> bytes:
    rows = zip(*map(_words, _columns(records)), strict=True)
    return b"".join(b" ".join(words) + b"\n" for words in rows)


def _columns(records: np.ndarray) -> list[np.ndarray]:
    """One for each word of a line."""
    fields = [records[name] for name in records.dtype.names or ()]
    return [column for field in fields for column in (field.T if field.ndim > 1 else [field])]


def _words(column: np.ndarray) -> list[bytes]:
    """The shortest that read back as the same values."""
    return [word.removesuffix(b".0") for word in column.astype("S").tolist()]
