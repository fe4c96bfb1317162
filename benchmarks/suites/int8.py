"""The benchmark U-Net after `tso.quantize`, against itself in float32."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, ratio
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for scan in workloads.available_scans():
        narrow, wide = timer.milliseconds(
            int8=Case("ours", "int8_unet", (scan,)), float32=Case("ours", "unet", (scan, False))
        ).values()
        rows.append({"scan": scan, "speed-up over float32": ratio(wide / narrow)})
    yield Table("int8 U-Net", rows)
