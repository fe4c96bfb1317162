"""Moves NumPy arrays to the device and back."""

import ml_dtypes  # noqa: F401  (It teaches NumPy the name "bfloat16".)
import numpy as np
import tfso_gpu as gpu


def put(values):
    values = np.ascontiguousarray(values)
    array = gpu.Array(values.shape, values.dtype.name)
    gpu.copy(array, values.ctypes.data, True)
    return array


def put_misaligned(values):
    """As `put`, at an address that is one value past a multiple of 16 bytes."""
    return put(np.insert(values.ravel(), 0, 0)).without_first(values.shape)


def get(array):
    values = np.empty(array.shape, array.dtype)
    gpu.copy(array, values.ctypes.data, False)
    return values
