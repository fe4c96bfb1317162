"""Time and peak memory for each point, as the cloud grows."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, duration, number
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    for scan in workloads.available_scans(1):
        cases = {str(count): Case("ours", "tiled", (scan, count * 10**6)) for count in (1, 3, 10)}
        rows = [
            {
                "million points": count,
                "ms a million": duration(times / int(count)),
                "peak MB a million": number(timer.megabytes(cases[count]) / int(count)),
            }
            for count, times in timer.milliseconds(**cases).items()
        ]
        yield Table("scaling", rows)
