"""PLY files, through plyfile. The points are the element `vertex`."""

import re
import shutil
import tempfile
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

_HEADER = re.compile(rb"\Aply.*?^end_header[ \t\r]*\n", re.DOTALL | re.MULTILINE)
_LONGEST_HEADER = 1 << 20


def _parse(path: Path) -> plyfile.PlyData:
    """plyfile refuses spaces at the ends of a header's lines, and accents in its comments."""
    with path.open("rb") as file:
        found = _HEADER.match(file.read(_LONGEST_HEADER))
        header = found[0] if found else b""
        lines = header.decode("ascii", "backslashreplace").splitlines()
        tidy = "".join(f"{line.rstrip()}\n" for line in lines).encode()
        if header in (tidy, tidy.replace(b"\n", b"\r\n")):
            return plyfile.PlyData.read(str(path), mmap="r")
        with tempfile.TemporaryFile() as copy:
            copy.write(tidy)
            file.seek(len(header))
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            return plyfile.PlyData.read(copy, mmap="r")


def _open(path: Path) -> plyfile.PlyData:
    ply = _parse(path)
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
