"""Finds a field under any of the names that tools give it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from tf_sparse_ops.io.records import Cloud

CLASSES = "classification"
LABELS = (CLASSES, "label", "class", "column_3")
COLOURS = ("red", "green", "blue")
RETURNS = ("return_number", "number_of_returns")
USUAL_FEATURES = ("intensity", *RETURNS, *COLOURS, "nir")

_SYNONYMS = {"infrared": "nir", "nearinfrared": "nir", **{f"diffuse{c}": c for c in COLOURS}}
_PACKED_COLOURS = ("rgb", "rgba")  # PCL's: one byte each of red, green and blue, from high to low.


def _bare(name: str) -> str:
    """CloudCompare writes `scalar_Return_Number`, and PDAL `ReturnNumber`."""
    letters = re.sub(r"[\s_]", "", name.lower().removeprefix("scalar_"))
    return _SYNONYMS.get(letters, letters)


def usual_name(name: str) -> str:
    return next((usual for usual in USUAL_FEATURES if _bare(usual) == _bare(name)), name)


def spellings_of(name: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that mean this field. The very name comes first."""
    return sorted((own for own in names if _bare(own) == _bare(name)), key=lambda own: own != name)


def first_of(wanted: Sequence[str], cloud: Cloud) -> str | None:
    """The first field that has a wanted name, or failing that another spelling of one."""
    names = single_fields(cloud)
    found = [name for name in wanted if name in names]
    found += [own for name in wanted for own in spellings_of(name, names)]
    return found[0] if found else None


def single_fields(cloud: Cloud) -> list[str]:
    """Those that hold one number for each point."""
    return [name for name, v in cloud.items() if v.ndim == 1 and v.dtype.kind in "biuf"]


def values_of(name: str, cloud: Cloud) -> np.ndarray | None:
    own = first_of([name], cloud)
    if own is not None:
        return cloud[own]
    packed = first_of(_PACKED_COLOURS, cloud)
    if name not in COLOURS or packed is None or cloud[packed].itemsize != 4:
        return None
    return (cloud[packed].view(np.uint32) >> 8 * (2 - COLOURS.index(name))).astype(np.uint8)
