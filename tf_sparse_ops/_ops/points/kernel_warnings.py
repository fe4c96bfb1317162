"""Raises a kernel's warning in Python.

In a graph a kernel prints its own warning. An eager call passes `defer_warning=True` instead, so
that the user gets one that Python can filter, catch or turn into an error.
"""

import ctypes
import warnings

from tf_sparse_ops._ops.plumbing.library import library_path

_take_warning = ctypes.CDLL(library_path()).TfSparseOpsTakeWarning
_take_warning.restype = ctypes.c_char_p


def raise_deferred_warning() -> None:
    """Warns if a kernel left a message, and blames the caller of the function that calls this."""
    message = _take_warning()
    if message:
        warnings.warn(message.decode(), UserWarning, stacklevel=3)
