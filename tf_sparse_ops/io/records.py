"""Clouds as NumPy's structured arrays, the form in which most of the libraries hold a file."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

Cloud = dict[str, np.ndarray]
AXES = ("x", "y", "z")


def lower_names(names: Iterable[str]) -> dict[str, str]:
    """From a field's name in a cloud to that in its file. A repeated name gets a number."""
    found: dict[str, str] = {}
    for name in names:
        key, number = name.lower(), 1
        while key in found or key == "points":
            number += 1
            key = f"{name.lower()}_{number}"
        found[key] = name
    return found


def chunks_of(records: np.ndarray, size: int) -> Iterator[Cloud]:
    names = lower_names(records.dtype.names or ())
    missing = [axis for axis in AXES if axis not in names]
    if missing:
        raise ValueError(f"it has no {' or '.join(missing)}, only the fields {list(names)}.")
    for start in range(0, max(len(records), 1), size):
        part = records[start : start + size]
        cloud = {key: _native(part[name]) for key, name in names.items()}
        yield {"points": np.stack([cloud.pop(axis) for axis in AXES], 1, dtype=np.float64), **cloud}


def _native(values: np.ndarray) -> np.ndarray:
    """A copy in this machine's byte order, which TensorFlow needs."""
    return np.array(values, values.dtype.newbyteorder("="))


def to_records(cloud: Cloud, like: np.ndarray | None = None) -> np.ndarray:
    """The fields of `like` keep their names, types and order. New ones follow them."""
    given = {name: values for name, values in cloud.items() if name != "points"}
    if "points" in cloud:
        given = dict(zip(AXES, cloud["points"].T, strict=True)) | given
    count, columns = len(next(iter(given.values()))), {}
    for key, name in lower_names(() if like is None else like.dtype.names or ()).items():
        assert like is not None
        if key in given:
            columns[name] = fitted(given.pop(key), like[name].dtype, key)
        elif len(like) == count:
            columns[name] = like[name]
    columns |= {name: v.astype(np.uint8) if v.dtype == bool else v for name, v in given.items()}
    require_points(name.lower() for name in columns)
    records = np.empty(count, [(name, v.dtype, v.shape[1:]) for name, v in columns.items()])
    for name, values in columns.items():
        records[name] = values
    return records


def require_points(names: Iterable[str]) -> None:
    if not {"points", "x"} & set(names):
        raise ValueError("the cloud needs `points`, or a file `like` it with as many points.")


def fitted(values: np.ndarray, dtype: Any, name: str) -> np.ndarray:
    """Casts to a field's type. A float field may round the values, and an integer field may not."""
    with np.errstate(invalid="ignore"):
        cast = values.astype(dtype)
    if cast.dtype.kind in "iub" and np.any(cast != values):
        raise ValueError(
            f"`{name}` is {cast.dtype}, which cannot hold {values[cast != values][0]}."
        )
    return cast


def require_single_values(records: np.ndarray) -> None:
    wide = [name for name in records.dtype.names or () if records[name].ndim > 1]
    if wide:
        raise ValueError(
            f"this format takes one value a point in each field, but {wide} have more."
        )


def require_count(found: int, declared: int) -> None:
    if found != declared:
        cause = "it is cut short" if found < declared else "it is damaged"
        raise ValueError(f"{cause}: its header declares {declared} points, but it has {found}.")
