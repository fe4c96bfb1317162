"""What every format provides.

A format is a module with a subclass of `CloudFile` named `File`, and a function
`write(path, cloud, like)`, whose `like` is a `File` of that format or None.
"""

import abc
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops.io.records import Cloud, chunks_of, fitted, lower_names

Columns = int | Sequence[str] | None  # Of a .bin, which has no header: their number or their names.
CHUNK_POINTS = 1_000_000

_IMPORTING_PROCESS = os.getpid()


def is_forked_child() -> bool:
    """A library's pool of threads is then gone, and work that is handed to it waits for ever."""
    return os.getpid() != _IMPORTING_PROCESS


class System(NamedTuple):
    """The coordinate system that a file states."""

    name: str
    projection: tuple[object, ...] | None  # Equal where one position in metres is one place.
    metres: tuple[float, float] | None  # In a horizontal and in a vertical unit.
    fault: str | None = None  # Why the positions cannot be taken as lengths, if they cannot.


class CloudFile(abc.ABC):
    """An opened file. Opening checks its header and its count of points, and reads few points."""

    path: Path
    count: int
    decompressed: Path | None = None  # If it is set, the points are read from there.

    @abc.abstractmethod
    def chunks(self, size: int) -> Iterator[Cloud]:
        """At least one piece, of at most `size` points."""

    @abc.abstractmethod
    def fields(self) -> Cloud:
        """The cloud with no rows, which shows each field's name and type."""

    @abc.abstractmethod
    def require_room(self, name: str, values: np.ndarray) -> None:
        """Raises the `ValueError` that writing these values to a field of a copy would."""

    def system(self) -> System | None:
        return None

    def companions(self) -> list[Path]:
        """Files beside this one, of the same stem, that a copy needs too."""
        return []

    def decompressed_size(self) -> int:
        """The bytes of `decompressed_blocks`. It is 0 where reading again costs little."""
        return 0

    def decompressed_blocks(self) -> Iterator[np.ndarray]:
        """The bytes of the points, which a caller may keep in a file for `decompressed`."""
        return iter(())


class RecordFile(CloudFile):
    """A file whose points are one structured array."""

    dtype: np.dtype

    @abc.abstractmethod
    def records(self) -> np.ndarray: ...

    def chunks(self, size: int) -> Iterator[Cloud]:
        return chunks_of(self.records(), size)

    def fields(self) -> Cloud:
        return next(chunks_of(np.zeros(0, self.dtype), 1))

    def require_room(self, name: str, values: np.ndarray) -> None:
        names = lower_names(self.dtype.names or ())
        if name in names:
            fitted(values, self.dtype[names[name]], name)
