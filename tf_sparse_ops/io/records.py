"""Clouds as NumPy's structured arrays, the form in which most formats hold their points."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

Cloud = dict[str, np.ndarray]
AXES = ("x", "y", "z")

# A field of positions may round them by the larger of these: in their unit, and of their extent.
_ROUNDING, _ROUNDING_OF_EXTENT = 1e-3, 1e-5


def count_of(cloud: Cloud) -> int:
    return len(next(iter(cloud.values())))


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


def unique_names(names: Iterable[str]) -> list[str]:
    """NumPy refuses two fields of one name, and files have them."""
    found: list[str] = []
    for name in names:
        candidates = (name, *(f"{name}_{number}" for number in range(2, len(found) + 3)))
        found.append(next(each for each in candidates if each not in found))
    return found


def chunks_of(records: np.ndarray, size: int, *, needs_axes: bool = True) -> Iterator[Cloud]:
    names = lower_names(records.dtype.names or ())
    missing = [axis for axis in AXES if axis not in names]
    if missing and (needs_axes or len(missing) < len(AXES)):
        raise ValueError(f"it has no {' or '.join(missing)}, only the fields {list(names)}.")
    for start in range(0, max(len(records), 1), size):
        part = records[start : start + size]
        cloud = {key: _native(part[name]) for key, name in names.items()}
        if not missing:
            with np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
                points = np.stack([cloud.pop(axis) for axis in AXES], 1, dtype=np.float64)
            cloud = {"points": points, **cloud}
        yield cloud


def _native(values: np.ndarray) -> np.ndarray:
    """A copy in this machine's byte order, which TensorFlow needs."""
    return np.array(values, values.dtype.newbyteorder("="))


def mapped_bytes(path: Path, start: int) -> np.ndarray:
    """A file from `start` on. Only what is used is read."""
    return np.memmap(path, np.uint8, "r")[start:]


def write_array(file: BinaryIO, array: np.ndarray) -> None:
    """On a full disk, NumPy's own `tofile` would not say that it is one."""
    file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def to_records(cloud: Cloud, like: np.ndarray | None = None) -> np.ndarray:
    """The fields of `like` keep their names, types and places. New ones follow them.

    If `like` has as many rows, all bytes that the cloud does not change are copied from it.
    """
    given = {name: values for name, values in cloud.items() if name != "points"}
    if "points" in cloud:
        given = dict(zip(AXES, cloud["points"].T, strict=True)) | given
    count = count_of(cloud)
    old_type = np.dtype([]) if like is None else like.dtype
    names = lower_names(old_type.names or ())
    is_copy = like is not None and len(like) == count
    if not is_copy:
        require_points(cloud)
    added = {name: values for name, values in given.items() if name not in names}
    records = np.zeros(count, _widened(old_type, added))
    if like is not None and is_copy:
        as_bytes(records)[:, : old_type.itemsize] = as_bytes(like)
    for key, values in given.items():
        field = records[names.get(key, key)]
        if field.shape != values.shape:
            raise ValueError(f"`{key}` must have shape {field.shape}, but has {values.shape}.")
        cast = fitted(values, field.dtype, key)
        is_changed = ~are_same(field, cast)
        field[is_changed] = cast[is_changed]
    return records


def _widened(dtype: np.dtype, added: Cloud) -> np.dtype:
    fields = {name: own[:2] for name, own in dtype.fields.items()} if dtype.fields else {}
    size = dtype.itemsize
    for name, values in added.items():
        field_type = np.dtype((values.dtype, values.shape[1:]))
        fields[name] = field_type, size
        size += field_type.itemsize
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    )


def as_bytes(records: np.ndarray) -> np.ndarray:
    """`[P, bytes in a record]`, with any bytes between the fields."""
    opaque = records.view(np.dtype((np.void, records.dtype.itemsize)))
    return np.ascontiguousarray(opaque).view(np.uint8).reshape(-1, records.dtype.itemsize)


def are_same(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Equal, or both NaN. A NaN's bits are worth keeping: PCL packs colours into floats."""
    return (old == new) | ((old != old) & (new != new))


def require_points(cloud: Cloud) -> None:
    if "points" not in cloud:
        raise ValueError("the cloud needs `points`, or a file `like` it with as many points.")


def fitted(values: np.ndarray, dtype: Any, name: str) -> np.ndarray:
    """Casts to a field's type. A float field may round the values, and an integer field may not."""
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
    if cast.dtype.kind in "iub" and np.any(cast != values):
        raise ValueError(
            f"`{name}` is {cast.dtype}, which cannot hold {values[cast != values][0]}."
        )
    if name in AXES and cast.dtype.itemsize < values.dtype.itemsize:
        is_finite = np.isfinite(values)
        exact = values[is_finite]
        moved = np.abs(cast[is_finite] - exact).max(initial=0)
        if moved > _ROUNDING and moved > _ROUNDING_OF_EXTENT * np.ptp(exact):
            raise ValueError(
                f"`{name}` is {cast.dtype}, which would move points by {moved:.3g}. Subtract an "
                "origin, or write a file that holds float64."
            )
    return cast


def require_word(name: str) -> None:
    """A field's name goes into a text header, where a space or a new line would mean something."""
    if not (name.isascii() and name.isprintable() and name.split() == [name]) or name == "_":
        raise ValueError(f"a field's name must be one word of ASCII, but one is {name!r}.")


def require_count(found: int, declared: int) -> None:
    if found != declared:
        cause = "it is cut short" if found < declared else "it is damaged"
        raise ValueError(f"{cause}: its header declares {declared} points, but it has {found}.")


def require_count_in(body: np.ndarray, record_size: int, declared: int) -> None:
    """`body` is the bytes that hold the records. Some writers pad them with zeros."""
    room, rest = len(body) // record_size, body[declared * record_size :]
    if room < declared or (room > declared and rest.any()):
        require_count(room, declared)


def require_nothing_in(rest: bytes, declared: int) -> None:
    """Bytes that are left over show that a text header does not describe what follows it."""
    if rest not in (b"", b"\n", b"\r\n"):
        raise ValueError(
            f"it is damaged: its header declares {declared} points, which leaves {len(rest)} bytes."
        )
