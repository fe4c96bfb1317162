"""The benchmark U-Net from points, tables included. A training step counts as three passes."""

from collections.abc import Iterator

from benchmarks import sgemm, workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, number, ratio
from benchmarks.timer import Timer


def _time(timer: Timer, scan: str, step: str) -> sgemm.Timed:
    flops = (3 if step == "training" else 1) * workloads.unet_flops(scan)
    work = Case("ours", "unet", (scan, step == "training"))
    times = sgemm.time_convolutions(timer, work, ours_on_one=work._replace(threads=1))
    return sgemm.Timed({"scan": scan, "step": step, "GFLOP": number(flops / 1e9)}, flops, times)


def run(timer: Timer) -> Iterator[Table]:
    scans = workloads.available_scans()
    if not scans:
        return
    timed = [_time(timer, scan, step) for scan in scans for step in ("inference", "training")]
    rows = [
        sgemm.row_of(timer, case)
        | {"our 2 threads over 1": ratio(case.times["ours_on_one"] / case.times["ours"])}
        for case in timed
    ]
    yield Table("U-Net", rows)
    yield Table("U-Net's ceiling", sgemm.ceiling_rows(timer))
