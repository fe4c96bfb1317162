"""The .bin files of KITTI and nuScenes: float32 rows with no header.

Only the name tells the two apart. nuScenes' end in .pcd.bin.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tf_sparse_ops.io.records import AXES, Cloud, chunks_of, to_records


def _row_type(path: Path) -> np.dtype:
    is_nuscenes = path.name.lower().endswith(".pcd.bin")
    fields = ("intensity", "ring") if is_nuscenes else ("intensity",)
    return np.dtype([(name, "<f4") for name in (*AXES, *fields)])


def _records(path: Path) -> np.ndarray:
    row, size = _row_type(path), path.stat().st_size
    if size % row.itemsize:
        raise ValueError(
            f"it is cut short, or its rows are not {row.names}: its {size} bytes are no multiple "
            f"of {row.itemsize}. The name of a file from nuScenes must end in .pcd.bin."
        )
    return np.memmap(path, row, "r")


def read_chunks(path: Path, size: int) -> Iterator[Cloud]:
    return chunks_of(_records(path), size)


def write(path: Path, cloud: Cloud, like: Path | None) -> None:
    given, row = to_records(cloud, None if like is None else _records(like)), _row_type(path)
    names = given.dtype.names or ()
    if not set(names) <= set(row.names or ()) or len(given) == 0:
        raise ValueError(
            f"it holds at least one row of {row.names}, but the cloud has {len(given)} of {names}."
        )
    records = np.zeros(len(given), row)
    for name in names:
        records[name] = given[name]
    records.tofile(path)
