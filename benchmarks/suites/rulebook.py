"""Our voxelization and 3x3x3 table together, against spconv's table alone."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for scan in workloads.available_scans(2):
        ours, peer = timer.milliseconds(
            ours=Case("ours", "rulebook", (scan,)), spconv=Case("spconv", "rulebook", (scan,))
        ).values()
        rows.append({"scan": scan, "ours, ms": duration(ours), "speed-up": ratio(peer / ours)})
    yield Table("voxelization and table", rows)
