""".npy files: a structured array, or plain rows of x, y, z, `column_3`, `column_4` and so on."""

from pathlib import Path

import numpy as np
from numpy.lib import recfunctions

from tf_sparse_ops.io.cloud_file import RecordFile
from tf_sparse_ops.io.records import AXES, Cloud, require_count_in, to_records, write_array


class File(RecordFile):
    def __init__(self, path: Path) -> None:
        try:
            array = np.lib.format.open_memmap(path, "r")
        except ValueError as error:
            raise ValueError(f"it is cut short, or is no plain .npy file ({error}).") from error
        if array.dtype.names:
            self.dtype, self.count = array.dtype, array.size
        elif array.ndim == 2 and array.shape[1] >= 3 and array.dtype.kind in "iuf":
            self.dtype = np.dtype([(name, array.dtype) for name in _plain_names(array.shape[1])])
            self.count = len(array)
        else:
            raise ValueError(
                f"it must have rows of x, y, z, but holds {array.dtype} {array.shape}."
            )
        body = np.memmap(path, np.uint8, "r")[array.offset :]
        require_count_in(body, self.dtype.itemsize, self.count)
        self.path, self._array = path, np.asarray(array)

    def records(self) -> np.ndarray:
        if self._array.dtype.names:
            return self._array.reshape(-1)
        return recfunctions.unstructured_to_structured(self._array, self.dtype)


def write(path: Path, cloud: Cloud, like: File | None) -> None:
    array = to_records(cloud, None if like is None else like.records())
    names = array.dtype.names or ()
    if names == _plain_names(len(names)) and all(array[name].ndim == 1 for name in names):
        array = np.stack([array[name] for name in names], 1)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        write_array(file, array)


def _plain_names(columns: int) -> tuple[str, ...]:
    return (*AXES, *(f"column_{index}" for index in range(3, columns)))
