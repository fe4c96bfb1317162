"""Chooses a file's format by its name, and says what is true of every format.

A format is a module of this folder with `read_chunks(path, size)` and `write(path, cloud, like)`.
"""

import contextlib
import importlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_sparse_ops.io.records import Cloud

FilePath = str | os.PathLike[str]

FORMATS = {
    ".las": "las",
    ".laz": "las",
    ".ply": "ply",
    ".pcd": "pcd",
    ".bin": "sweep",
    ".npy": "npy",
}
CHUNK_POINTS = 1_000_000


def read(path: FilePath) -> Cloud:
    """Reads a whole file, in the format that its suffix names, in any letter case.

    [Survey files](survey.md#formats) lists the formats and their fields. A file that is cut short,
    has no bytes, or is of no known format gives a `ValueError` with its name and the cause.

    Returns:
        A dict of NumPy arrays: `"points"`, float64 `[P, 3]`, and each other field by its name in
        lower case. Points that are not finite are kept.

    >>> path = tempfile.mkdtemp() + "/cloud.npy"
    >>> tso.io.write(path, {"points": [[1, 2, 3]], "intensity": [7]})
    >>> {name: values.tolist() for name, values in tso.io.read(path).items()}
    {'points': [[1.0, 2.0, 3.0]], 'intensity': [7]}
    """
    chunks = list(read_chunks(path))
    return {name: np.concatenate([chunk.pop(name) for chunk in chunks]) for name in list(chunks[0])}


def read_chunks(path: FilePath, size: int = CHUNK_POINTS) -> Iterator[Cloud]:
    """As `read`, in at least one piece of at most `size` points.

    Only PCD and text PLY files must fit in memory. Damage may show only when its piece is reached.

    >>> path = tempfile.mkdtemp() + "/cloud.npy"
    >>> np.save(path, np.zeros((5, 3)))
    >>> [len(chunk["points"]) for chunk in tso.io.read_chunks(path, 2)]
    [2, 2, 1]
    """
    if size < 1:
        raise ValueError(f"`size` must be at least 1, but is {size}.")
    path = Path(path)
    is_empty, file_format = path.stat().st_size == 0, _format_of(path)
    with _naming("read", path):
        if is_empty:
            raise ValueError("the file is empty.")
        yield from file_format.read_chunks(path, size)


def write(path: FilePath, cloud: Mapping[str, Any], *, like: FilePath | None = None) -> None:
    """Writes a cloud in the format that the suffix names. A file appears whole or not at all.

    A value that its field cannot hold, such as class 64 in LAS 1.2, gives a `ValueError`.

    Args:
        path: It may be `like` itself.
        cloud: As `read` returns it.
        like: A file whose header, coordinate system and types of field are kept. If it has as many
            points as `cloud`, the fields that `cloud` lacks are copied from it, even `"points"`.
            From a file of another format, only those fields are taken.

    >>> path = tempfile.mkdtemp() + "/tile.laz"
    >>> tso.io.write(path, {"points": [[512000.25, 5400000.5, 300]], "intensity": [7]})
    >>> tso.io.write(path, {"classification": [2]}, like=path)
    >>> [tso.io.read(path)[name].tolist() for name in ("intensity", "classification")]
    [[7], [2]]
    """
    path, template = Path(path), None if like is None else Path(like)
    file_format = _format_of(path)
    with _naming("write", path):
        arrays = _checked_cloud(cloud)
        if template is not None and _format_of(template) is not file_format:
            fields, template = read(template), None
            if len(fields["points"]) == len(next(iter(arrays.values()))):
                arrays = fields | arrays
        with replacing(path) as unfinished:
            file_format.write(unfinished, arrays, template)


@contextlib.contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yields a path of the same name to write to, and moves that file to `path` if all goes well.

    Until then it lies hidden in `scratch`, which by default is the folder of `path`.
    """
    target = path.resolve()  # A link keeps pointing at the file.
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=scratch or target.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(target)


def _format_of(path: Path) -> Any:
    name = FORMATS.get(path.suffix.lower())
    if name is None:
        raise ValueError(f"{path} is of no known format. The suffixes are {', '.join(FORMATS)}.")
    try:
        return importlib.import_module(f"tf_sparse_ops.io.{name}")
    except ModuleNotFoundError as error:
        raise ImportError(f'{path} needs {error.name}: pip install "tf_sparse_ops[io]"') from error


@contextlib.contextmanager
def _naming(action: str, path: Path) -> Iterator[None]:
    """Each library has errors of its own for a bad file, and none of them names it."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"Cannot {action} {path}: {kind}{error}") from error


def _checked_cloud(cloud: Mapping[str, Any]) -> Cloud:
    arrays = {name.lower(): np.asarray(values) for name, values in cloud.items()}
    if len(arrays) < len(cloud) or {"x", "y", "z"} & set(arrays):
        raise ValueError(f"names must differ in lower case, and not be x, y or z: {list(cloud)}.")
    if "points" in arrays:
        points = arrays["points"].astype(np.float64, copy=False)
        arrays["points"] = points = points.reshape(0, 3) if points.shape == (0,) else points
        if points.shape[1:] != (3,):
            raise ValueError(f"`points` must have shape [P, 3], but has {points.shape}.")
    shapes = {name: values.shape for name, values in arrays.items()}
    if len({shape[:1] for shape in shapes.values()}) != 1 or () in shapes.values():
        raise ValueError(
            f"every field must have a row for each point, but the shapes are {shapes}."
        )
    return arrays
