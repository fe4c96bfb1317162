""".npy files: a structured array, or plain rows of x, y, z, `column_3`, `column_4` and so on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib import recfunctions

from tf_sparse_ops.io.records import AXES, Cloud, chunks_of, to_records


def _plain_names(columns: int) -> tuple[str, ...]:
    return (*AXES, *(f"column_{index}" for index in range(3, columns)))


def _records(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"it is cut short, or is no plain .npy file ({error}).") from error
    if array.dtype.names:
        return array.reshape(-1)
    if array.ndim != 2 or array.shape[1] < 3 or array.dtype.kind not in "iuf":
        raise ValueError(f"it must have rows of x, y, z, but holds {array.dtype} {array.shape}.")
    names = _plain_names(array.shape[1])
    return recfunctions.unstructured_to_structured(np.asarray(array), names=names)


def read_chunks(path: Path, size: int) -> Iterator[Cloud]:
    return chunks_of(_records(path), size)


def write(path: Path, cloud: Cloud, like: Path | None) -> None:
    records = to_records(cloud, None if like is None else _records(like))
    names = records.dtype.names or ()
    is_plain = names == _plain_names(len(names)) and all(records[name].ndim == 1 for name in names)
    with path.open("wb") as file:  # Given a name, NumPy would add .npy to one that ends in .NPY.
        np.save(file, np.stack([records[name] for name in names], 1) if is_plain else records)
