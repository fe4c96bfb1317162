"""LAS, LAZ and COPC files.

laspy knows the fields of a point, and lazrs compresses them. All around the points is handled as
bytes, since a library that parses and writes a record again may change it.
"""

from tf_sparse_ops.io.las.reading import File
from tf_sparse_ops.io.las.writing import write

__all__ = ["File", "write"]
