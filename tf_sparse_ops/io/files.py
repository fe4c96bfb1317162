"""Chooses a file's format by its name, and says what is true of every format."""

import contextlib
import importlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_sparse_ops.io.cloud_file import CHUNK_POINTS, CloudFile, Columns
from tf_sparse_ops.io.records import Cloud, count_of

FilePath = str | os.PathLike[str]

FORMATS = {
    ".las": "las",
    ".laz": "las",
    ".ply": "ply",
    ".pcd": "pcd",
    ".bin": "sweep",
    ".npy": "npy",
}


def read(path: FilePath, *, columns: Columns = None) -> Cloud:
    """Reads a whole file, in the format that its suffix names, in any letter case.

    [Point cloud files](formats.md) lists the formats and their fields. A file that is cut short,
    is damaged, or is of no known format gives a `ValueError` with its name and the cause.

    Args:
        path: The file.
        columns: For a `.bin`, which has no header: the number of its columns, or their names.
            `columns` is needed unless the file has KITTI's or nuScenes' form. Other formats ignore
            it.

    Returns:
        A dict of NumPy arrays: `"points"`, float64 `[P, 3]` in the file's own units, and each other
        field by its name in lower case. Points that are not finite are kept.

    >>> path = tempfile.mkdtemp() + "/cloud.npy"
    >>> tso.io.write(path, {"points": [[1, 2, 3]], "intensity": [7]})
    >>> {name: values.tolist() for name, values in tso.io.read(path).items()}
    {'points': [[1.0, 2.0, 3.0]], 'intensity': [7]}
    """
    chunks = list(read_chunks(path, columns=columns))
    return {name: np.concatenate([chunk.pop(name) for chunk in chunks]) for name in list(chunks[0])}


def read_chunks(
    path: FilePath, size: int = CHUNK_POINTS, *, columns: Columns = None
) -> Iterator[Cloud]:
    """As `read`, but yields pieces of at most `size` points. There is always at least one piece.

    Only text files and compressed PCD must fit in memory. Damage to the points themselves may show
    only when their piece is reached.

    >>> path = tempfile.mkdtemp() + "/cloud.npy"
    >>> np.save(path, np.zeros((5, 3)))
    >>> [len(chunk["points"]) for chunk in tso.io.read_chunks(path, 2)]
    [2, 2, 1]
    """
    if size < 1:
        raise ValueError(f"`size` must be at least 1, but is {size}.")
    file = open_file(Path(path), columns)
    with naming("read", file.path):
        yield from file.chunks(size)


def write(
    path: FilePath,
    cloud: Mapping[str, Any],
    *,
    like: FilePath | None = None,
    columns: Columns = None,
) -> None:
    """Writes a cloud in the format that the suffix names. A file appears whole or not at all.

    A value that its field cannot hold, such as class 64 in LAS 1.2, gives a `ValueError`.

    Args:
        path: The file to write. It may be `like` itself.
        cloud: A dict of arrays, as `read` returns.
        like: A file whose header, coordinate system and types of field are kept. If it has as many
            points as `cloud`, the result is a [copy](formats.md#copies) in which only the cloud's
            fields differ. A file of another format only supplies the fields that `cloud` lacks, and
            only if it has as many points.
        columns: The columns of `like`, as in `read`.

    >>> path = tempfile.mkdtemp() + "/tile.laz"
    >>> tso.io.write(path, {"points": [[512000.25, 5400000.5, 300]], "intensity": [7]})
    >>> tso.io.write(path, {"classification": [2]}, like=path)
    >>> [tso.io.read(path)[name].tolist() for name in ("intensity", "classification")]
    [[7], [2]]
    """
    target = Path(path)
    with _hidden_folder(target.resolve().parent) as folder:
        template = None if like is None else open_file(Path(like), columns)
        for place, file in write_aside(target, cloud, template, columns, Path(folder)).items():
            take_place_of(place.resolve(), file)  # A link keeps pointing at the file.


def write_aside(
    path: Path, cloud: Mapping[str, Any], template: CloudFile | None, columns: Columns, folder: Path
) -> dict[Path, Path]:
    """Does `write`'s work in `folder`. Returns where each file belongs, and where it lies."""
    file_format = _format_of(path)
    with naming("write", path):
        arrays = _checked_cloud(cloud)
        if template is not None and not isinstance(template, file_format.File):
            if template.count == count_of(arrays):
                arrays = read(template.path, columns=columns) | arrays
            template = None
        file_format.write(folder / path.name, arrays, template)
    places = []
    for companion in [] if template is None else template.companions():
        place = path.with_suffix(companion.suffix)
        if place.resolve() != companion.resolve():
            shutil.copyfile(companion, folder / place.name)
            places.append(place)
    return {place: folder / place.name for place in (*places, path)}


def open_file(path: Path, columns: Columns = None) -> CloudFile:
    is_empty, file_format = path.stat().st_size == 0, _format_of(path)
    with naming("read", path):
        if is_empty:
            raise ValueError("the file is empty.")
        file = file_format.File(path, columns) if is_sweep(path) else file_format.File(path)
        file.fields()  # It refuses a file that lacks an axis.
        return file


def is_sweep(path: Path) -> bool:
    return FORMATS.get(path.suffix.lower()) == "sweep"


def is_las(path: Path) -> bool:
    return FORMATS.get(path.suffix.lower()) == "las"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path of the same name to write to. If all goes well, that file moves to `path`."""
    target = path.resolve()
    with _hidden_folder(target.parent) as folder:
        yield Path(folder, path.name)
        take_place_of(target, Path(folder, path.name))


def take_place_of(target: Path, new: Path) -> None:
    """A file that was private stays private."""
    if target.exists():
        shutil.copymode(target, new)
    new.replace(target)


def _hidden_folder(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=".unfinished-", dir=parent)


@contextlib.contextmanager
def naming(action: str, path: Path) -> Iterator[None]:
    """Each library has errors of its own for a bad file, and none of them names it."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"Cannot {action} {path}: {kind}{error}") from error


def _format_of(path: Path) -> Any:
    name = FORMATS.get(path.suffix.lower())
    if name is None:
        raise ValueError(f"{path} is of no known format. The suffixes are {', '.join(FORMATS)}.")
    try:
        return importlib.import_module(f"tf_sparse_ops.io.{name}")
    except ModuleNotFoundError as error:
        raise ImportError(f'{path} needs {error.name}: pip install "tf_sparse_ops[io]"') from error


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
    return {name: _storable(values) for name, values in arrays.items()}


def _storable(values: np.ndarray) -> np.ndarray:
    dtype = np.dtype(np.uint8) if values.dtype == bool else values.dtype.newbyteorder("<")
    return values.astype(dtype, copy=False)
