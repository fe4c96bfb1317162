"""The peak memory of a training step of the benchmark U-Net, above the idle process."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, number
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for scan in workloads.available_scans():
        peaks = {
            f"{name}, MB": number(timer.megabytes(Case(name, "unet", (scan, True))))
            for name in ("ours", "spconv")
        }
        rows.append({"scan": scan, **peaks})
    yield Table("peak memory", rows)
