"""Reads and writes point clouds. Most formats need the extra `tf_sparse_ops[io]`."""

from tf_sparse_ops.io.files import read, read_chunks, write

__all__ = ["read", "read_chunks", "write"]
