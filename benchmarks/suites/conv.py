"""A 3x3x3 submanifold convolution whose table is ready."""

import itertools
from collections.abc import Iterator

from benchmarks import sgemm, workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, duration
from benchmarks.timer import Timer


def _time(timer: Timer, scan: str, channels: int, passes: int) -> sgemm.Timed:
    flops = passes * workloads.conv_flops(workloads.voxels(scan), channels, channels)
    work = Case("ours", "conv", (scan, channels, passes > 1))
    times = sgemm.time_convolutions(timer, work, stock=work._replace(library="stock"))
    return sgemm.Timed({"scan": scan, "C": channels}, flops, times)


def run(timer: Timer) -> Iterator[Table]:
    sizes = list(itertools.product(workloads.available_scans(2), (16, 32, 64, 128)))
    if not sizes:
        return
    timings = {
        name: [_time(timer, scan, channels, passes) for scan, channels in sizes]
        for name, passes in (("convolution", 1), ("convolution with gradients", 3))
    }
    for name, timed in timings.items():
        rows = [
            sgemm.row_of(timer, case) | {"stock ops, ms": duration(case.times["stock"])}
            for case in timed
        ]
        yield Table(name, rows)
    yield Table("convolution's ceiling", sgemm.ceiling_rows(timer))
