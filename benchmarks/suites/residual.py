"""The rate of arithmetic of a residual U-Net, as a share of the plain one's."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, share
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    for scan in workloads.available_scans(1):
        more_work = workloads.unet_flops(scan, residual=True) / workloads.unet_flops(scan)
        rows = []
        for step, training in (("inference", False), ("training", True)):
            residual, plain = timer.milliseconds(
                residual=Case("ours", "unet", (scan, training, True)),
                plain=Case("ours", "unet", (scan, training)),
            ).values()
            rows.append({"step": step, "of the plain rate": share(more_work * plain / residual)})
        yield Table("residual U-Net", rows)
