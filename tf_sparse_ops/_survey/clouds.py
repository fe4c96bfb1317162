"""Decides which files are parts of one cloud."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tf_sparse_ops._survey.sources import Source, listed
from tf_sparse_ops._survey.spill import Unpacked
from tf_sparse_ops.io.files import is_sweep

_PROBES = 256  # The points of one file that are looked for in another.
_NEIGHBOUR = 4  # The distance to this neighbour tells how dense a file is at a place.


def group_files(sources: Sequence[Source], *, separate: bool, in_metres: bool) -> list[list[Path]]:
    """Files are one cloud if they have one projection. One that states none joins the only one."""
    keys: dict[Path, Hashable] = {}
    for source in sources:
        # A sweep's positions count from its sensor, so it never adjoins another file.
        if separate or is_sweep(source.path):
            keys[source.path] = source.path
        elif source.system is not None and source.system.projection is not None:
            unit = None if in_metres else np.round(source.system.metres or 1, 9).tobytes()
            keys[source.path] = source.system.projection, unit
    projections = {key for key in keys.values() if not isinstance(key, Path)}
    unstated = projections.pop() if len(projections) == 1 else None
    clouds: dict[Hashable, list[Path]] = {}
    for source in sources:
        clouds.setdefault(keys.get(source.path, unstated), []).append(source.path)
    return list(clouds.values())


def neighbours_in(
    cloud: Sequence[Path], bounds: Mapping[Path, np.ndarray], halo: np.ndarray
) -> dict[Path, list[Path]]:
    """For each file, those whose points may change its classes. It is always one of them."""
    lows, highs = np.stack([bounds[path] for path in cloud], 1)
    found = {}
    for index, path in enumerate(cloud):
        is_near = np.all((highs >= lows[index] - halo) & (lows <= highs[index] + halo), 1)
        is_near[index] = True
        found[path] = [cloud[other] for other in np.flatnonzero(is_near).tolist()]
    return found


def overlaps_in(cloud: Sequence[Unpacked]) -> Iterator[str]:
    """Files that cover each other may be one place or two. Only a projection tells."""
    files = [file for file in cloud if len(file.outline) > _NEIGHBOUR]
    if len(files) < 2:
        return
    lows, highs = np.stack([np.quantile(file.outline, [0.01, 0.99], 0) for file in files], 1)
    areas = (highs - lows).prod(1)
    systems = [file.spill.source.system for file in files]
    is_placed = np.array(
        [system is not None and system.projection is not None for system in systems]
    )
    covering: dict[Path, None] = {}
    for index, file in enumerate(files):
        shared = np.maximum(np.minimum(highs, highs[index]) - np.maximum(lows, lows[index]), 0)
        is_suspect = (shared.prod(1) > areas[index] / 2) & ~(is_placed & is_placed[index])
        is_suspect[index] = False
        for other in (files[number] for number in np.flatnonzero(is_suspect)):
            if _covered_share(file.outline, other.outline) > 0.5:
                covering |= dict.fromkeys([file.spill.source.path, other.spill.source.path])
                break
    if covering:
        yield (
            f"{listed(list(covering))} mostly cover each other, and do not all state a coordinate "
            "system. If they are different places, such as rooms, pass --separate. If they are "
            "scans of one place, pass --together."
        )


def _covered_share(points: np.ndarray, others: np.ndarray) -> float:
    """Of the `points` that lie about as near to `others` as those lie to each other."""
    probes, places = (xy[:, 0] + 1j * xy[:, 1] for xy in (points, others))
    distances = np.abs(probes[:: len(probes) // _PROBES + 1, None] - places)
    around_nearest = np.abs(places[distances.argmin(1), None] - places)
    gaps = np.partition(around_nearest, _NEIGHBOUR, 1)[:, _NEIGHBOUR]
    return float(np.mean(distances.min(1) <= gaps))
