"""The large buffers that the CPU's kernels keep for reuse."""

import ctypes

from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.plumbing.library import library_path

_LIBRARY = ctypes.CDLL(library_path())
_LIBRARY.TfSparseOpsLimitBufferPool.restype = ctypes.c_size_t
_LIBRARY.TfSparseOpsClearBufferPool.restype = ctypes.c_size_t


def limit_buffer_pool(max_bytes: int) -> int:
    """Sets how much memory this process may keep in freed buffers, for later ops on the CPU.

    Fresh memory must be zeroed by the system, which can take a third of the time on a large cloud.
    Results do not change.

    Args:
        max_bytes: The new limit. With 0, nothing is kept. The default limit is a quarter of the
            smallest of these three: the machine's memory, the limit of the process's cgroup, and
            what `ulimit -v` and `ulimit -d` leave spare.

    Returns:
        The limit before this call.

    >>> before = tso.limit_buffer_pool(2**28)
    >>> tso.limit_buffer_pool(before) == 2**28
    True
    """
    limit = checked_int(max_bytes, "max_bytes", 0)
    return _LIBRARY.TfSparseOpsLimitBufferPool(ctypes.c_size_t(min(limit, 2**63)))


def clear_buffer_pool() -> int:
    """Hands the freed buffers back to the system, and returns how many bytes they held.

    >>> _ = tso.clear_buffer_pool()
    >>> tso.clear_buffer_pool()
    0
    """
    return _LIBRARY.TfSparseOpsClearBufferPool()
