"""Looks at each file before any work, so that all that is wrong can be reported at once."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tf_sparse_ops.io.cloud_file import CloudFile, Columns, System
from tf_sparse_ops.io.files import naming, open_file
from tf_sparse_ops.io.records import Cloud

# In metres.
UNITS = {
    "metre": 1.0,
    "centimetre": 0.01,
    "millimetre": 0.001,
    "foot": 0.3048,
    "us-foot": 1200 / 3937,
}
_NAMED_IN_A_LINE = 3


class Stated(NamedTuple):
    """What the user says of all the files."""

    columns: Columns = None
    metres: tuple[float, float] | None = None  # In a horizontal and in a vertical unit.


Stamp = tuple[int, int, int] | None


def _stamp_of(path: Path) -> Stamp:
    """A program can put the time of the last write back, but not that of the last change."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Source(NamedTuple):
    path: Path
    columns: Columns
    size: int  # In points.
    fields: Cloud  # With no rows.
    system: System | None
    factors: tuple[float, float]  # Its horizontal and vertical positions are multiplied by these.
    companions: Sequence[Path]
    decompressed_size: int
    stamps: Sequence[Stamp]  # Of the file and its companions, from before they were read.

    def changes(self) -> list[str]:
        """A file that changes between two readings would be taken partly as each version.

        Only the process that inspected it may ask, since another machine may see other times.
        """
        paths = self.path, *self.companions
        return [
            f"{path} has changed since this command started. Run it again."
            for path, stamp in zip(paths, self.stamps, strict=True)
            if _stamp_of(path) != stamp
        ]


Check = Callable[[Source, CloudFile], Iterable[str]]


def inspect_files(
    paths: Sequence[Path], stated: Stated, in_metres: bool, check: Check | None = None
) -> tuple[list[Source], list[str]]:
    """Returns the files that could be opened, and the problems of all.

    Args:
        paths: The files.
        stated: It overrules what they say.
        in_metres: The model takes metres. Otherwise positions stay as they are.
        check: Yields further problems of a file.
    """
    sources, problems = [], []
    for path in paths:
        try:
            stamp = _stamp_of(path)
            file = open_file(path, stated.columns)
            with naming("read", path):
                system = file.system()
        except (OSError, ValueError) as error:
            problems.append(str(error))
            continue
        own = system.metres if system is not None and in_metres else None
        factors = stated.metres or own or (1.0, 1.0)
        source = Source(
            path,
            stated.columns,
            file.count,
            file.fields(),
            system,
            factors,
            file.companions(),
            file.decompressed_size(),
            [stamp, *map(_stamp_of, file.companions())],
        )
        if "points" not in source.fields:
            problems.append(f"{path} has no x, y and z, only the fields {list(source.fields)}.")
            continue
        if system is not None and system.fault and stated.metres is None and file.count:
            problems.append(
                f"{path} cannot be used: {system.fault}. Reproject it, to UTM for example. If its "
                "header is wrong, state its real unit with --unit."
            )
        problems += [] if check is None else check(source, file)
        sources.append(source)
    return sources, problems


def require_none(problems: Sequence[str]) -> None:
    if len(problems) > 1:
        raise ValueError("\n  ".join([f"{len(problems)} problems:", *problems]))
    if problems:
        raise ValueError(problems[0])


def print_units(sources: Sequence[Source], stated: Stated, in_metres: bool) -> None:
    """A line for each unit that the user might not expect."""
    by_unit: dict[str | None, list[Path]] = {}
    for source in sources if stated.metres is None else ():
        metres = None if source.system is None else source.system.metres
        by_unit.setdefault(metres and _unit_names(*metres), []).append(source.path)
    for unit, paths in by_unit.items():
        if unit is None and in_metres:
            print(f"No unit is stated, so metres are assumed (see --unit): {listed(paths)}")
        elif unit not in (None, "metre") and in_metres:
            print(f"Converted from {unit} to metres: {listed(paths)}")
        elif unit not in (None, "metre"):
            print(
                f"The model knows no unit, and takes these in {unit} as they are. If it was "
                f"trained in metres, pass --unit: {listed(paths)}"
            )


def _unit_names(horizontal: float, vertical: float) -> str:
    def name_of(metres: float) -> str:
        known = (name for name, size in UNITS.items() if abs(size / metres - 1) < 1e-7)
        return next(known, f"units of {metres:.4g} m")

    across, up = name_of(horizontal), name_of(vertical)
    return across if across == up else f"{across}, with heights in {up},"


def listed(paths: Sequence[Path]) -> str:
    more = len(paths) - _NAMED_IN_A_LINE
    names = ", ".join(path.name for path in paths[:_NAMED_IN_A_LINE])
    return names + (f" and {more} more" if more > 0 else "")
