"""PLY files, through plyfile. The points are the element `vertex`."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import plyfile

from tf_sparse_ops.io.records import (
    Cloud,
    chunks_of,
    fitted,
    require_single_values,
    to_records,
)

# Some programs put a space after the first word, which plyfile refuses.
_PADDED_START = re.compile(rb"\Aply[ \t]+")


def _open(path: Path) -> plyfile.PlyData:
    with path.open("rb") as file:
        is_padded = _PADDED_START.match(file.read(4))
    source = io.BytesIO(_PADDED_START.sub(b"ply", path.read_bytes())) if is_padded else str(path)
    ply = plyfile.PlyData.read(source, mmap="r")
    if "vertex" not in ply:
        raise ValueError(f"it has no element `vertex`, only {[part.name for part in ply]}.")
    return ply


def read_chunks(path: Path, size: int) -> Iterator[Cloud]:
    return chunks_of(_open(path)["vertex"].data, size)


def write(path: Path, cloud: Cloud, like: Path | None) -> None:
    template = None if like is None else _open(like)
    # PLY has no 64-bit integers.
    narrowed = {
        name: fitted(v, f"{v.dtype.kind}4", name) if v.dtype in (np.int64, np.uint64) else v
        for name, v in cloud.items()
    }
    records = to_records(narrowed, None if template is None else template["vertex"].data)
    require_single_values(records)
    vertex = plyfile.PlyElement.describe(records, "vertex")
    if template is None:
        plyfile.PlyData([vertex]).write(path)
        return
    # Faces refer to points by their numbers, which hold only for the same points.
    keeps_faces = len(records) == template["vertex"].count
    template.elements = [
        vertex,
        *(part for part in template if part.name != "vertex" and keeps_faces),
    ]
    template.write(path)
