"""The Point Cloud Library's PCD files, through pypcd4."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pypcd4

from tf_sparse_ops.io.records import (
    Cloud,
    chunks_of,
    require_count,
    require_single_values,
    to_records,
)

_PADDING = "#"  # pypcd4's names for the unnamed bytes between fields start with this.
# In a text file, pypcd4 takes only single spaces between numbers. PCL takes any white space.
_TEXT_HEADER = re.compile(rb"^\s*DATA\s+ascii", re.MULTILINE)


def _open(path: Path) -> tuple[pypcd4.MetaData, np.ndarray]:
    content = path.read_bytes()
    if _TEXT_HEADER.search(content):
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    try:
        file = pypcd4.PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(content)))
    except Exception as error:
        raise ValueError(f"it is cut short, or is no PCD file of version 0.7 ({error}).") from error
    records = np.atleast_1d(file.pc_data)
    require_count(len(records), file.metadata.points)
    names = [name for name in records.dtype.names or () if not name.startswith(_PADDING)]
    return file.metadata, records[names]


def read_chunks(path: Path, size: int) -> Iterator[Cloud]:
    return chunks_of(_open(path)[1], size)


def write(path: Path, cloud: Cloud, like: Path | None) -> None:
    header, template = (None, None) if like is None else _open(like)
    records = to_records(cloud, template)
    require_single_values(records)
    names = records.dtype.names or ()
    if any(not name.isidentifier() for name in names):
        raise ValueError(f"a field's name must be one word, but they are {names}.")
    columns = [records[name] for name in names]
    file = pypcd4.PointCloud.from_points(columns, names, [column.dtype for column in columns])
    if header is not None:
        file.metadata.viewpoint = header.viewpoint
        if header.points == len(records):  # A depth image keeps its rows and columns.
            file.metadata.width, file.metadata.height = header.width, header.height
    file.save(path)
