""".bin files: rows of float32 with no header, as KITTI, nuScenes, Lyft and Waymo are kept."""

import numbers
from pathlib import Path

import numpy as np

from tf_sparse_ops.io.cloud_file import Columns, RecordFile
from tf_sparse_ops.io.records import AXES, Cloud, to_records, write_array

_KITTI = (*AXES, "intensity")
_NUSCENES = (*_KITTI, "ring")
_CURE = "State its columns, with `columns` in Python or with --columns."


class File(RecordFile):
    def __init__(self, path: Path, columns: Columns) -> None:
        names, size = _names_of(path, columns), path.stat().st_size
        self.path, self.dtype = path, np.dtype([(name, "<f4") for name in names])
        self.count, rest = divmod(size, self.dtype.itemsize)
        if rest:
            raise ValueError(
                f"it is cut short, or its rows are not {names}: its {size} bytes are no multiple "
                f"of {self.dtype.itemsize}. {_CURE}"
            )
        if columns is None and names == _KITTI:
            fourth = self.records()["intensity"]
            is_outside = (fourth < 0) | (fourth > 1)
            if is_outside.any():
                raise ValueError(
                    "it does not have KITTI's form, in which every fourth value is from 0 to 1: "
                    f"one is {fourth[is_outside][0]}. {_CURE}"
                )

    def records(self) -> np.ndarray:
        return np.memmap(self.path, self.dtype, "r")


def _names_of(path: Path, columns: Columns) -> tuple[str, ...]:
    usual = _NUSCENES if path.name.lower().endswith(".pcd.bin") else _KITTI
    if columns is None:
        return usual
    if not isinstance(columns, int | numbers.Integral):
        return tuple(columns)
    count = int(columns)
    if count < len(AXES):
        raise ValueError(f"`columns` must be at least 3, but is {count}.")
    return (*usual[:count], *(f"column_{index}" for index in range(len(usual), count)))


def write(path: Path, cloud: Cloud, like: File | None) -> None:
    names = _names_of(path, None)
    template = np.zeros(0, [(name, "<f4") for name in names]) if like is None else like.records()
    records = to_records(cloud, template)
    if records.dtype != template.dtype or len(records) == 0:
        raise ValueError(
            f"it holds at least one row of {template.dtype.names}, but the cloud has "
            f"{len(records)} of {records.dtype.names}."
        )
    with path.open("wb") as file:
        write_array(file, records)
