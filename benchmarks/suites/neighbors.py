"""`knn` and `farthest_points` against other libraries, and on awkward and large clouds."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.search_clouds import AWKWARD, cloud
from benchmarks.tables import Row, Table, duration, ratio
from benchmarks.timer import Timer, fastest

SEARCHES = ("knn", "farthest_points")
_TREES = {"pykdtree": "pykdtree", "napf": "napf", "SciPy": "scipy"}
_HEIGHTS = (5, 7, 9)  # Of fpsample's tree. Its manual advises 7, or 9 for very large clouds.


def _against_peers(timer: Timer, scan: str) -> tuple[Row, Row]:
    peers = {name: Case("search_peers", f"{kind}_knn", (scan,)) for name, kind in _TREES.items()}
    ours, *others = timer.milliseconds(ours=Case("our_searches", "knn", (scan,)), **peers).values()
    neighbors = {
        "scan": scan,
        "ours, ms": duration(ours),
        **{f"{name}, ms": duration(times) for name, times in zip(peers, others, strict=True)},
        "speed-up": ratio(fastest(*others) / ours),
    }
    peers = {str(height): Case("search_peers", "farthest", (scan, height)) for height in _HEIGHTS}
    own = Case("our_searches", "farthest_points", (scan,))
    ours, *others = timer.milliseconds(ours=own, **peers).values()
    peer = fastest(*others)
    sampling = {"scan": scan, "ours, ms": duration(ours), "fpsample, ms": duration(peer)}
    return neighbors, sampling | {"speed-up": ratio(peer / ours)}


def _time_for_each_point(timer: Timer, scan: str) -> list[Row]:
    rows: dict[str, Row] = {kind: {"cloud": kind} for kind in AWKWARD}
    for search in SEARCHES:
        cases = {kind: Case("our_searches", search, (scan, kind)) for kind in AWKWARD}
        times = timer.milliseconds(scan=Case("our_searches", search, (scan,)), **cases)
        for kind, row in rows.items():
            sizes = cloud(scan, kind).size / cloud(scan).size
            row[f"`{search}`"] = ratio(times[kind] / times["scan"] / sizes)
    return list(rows.values())


def run(timer: Timer) -> Iterator[Table]:
    pairs = [_against_peers(timer, scan) for scan in workloads.available_scans()]
    if not pairs:
        return
    yield Table("nearest neighbors", [pair[0] for pair in pairs])
    yield Table("farthest points", [pair[1] for pair in pairs])
    yield Table("awkward searches", _time_for_each_point(timer, workloads.available_scans(1)[0]))
