"""The benchmark U-Net from points, tables included. A training step counts as three passes."""

from benchmarks import workloads
from benchmarks.contenders.ceilings import SGEMM_FLOPS
from benchmarks.sgemm import COLUMNS, against_sgemm
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    scans = workloads.available_scans()
    print_header("U-Net", ["scan", "step", "GFLOP", *COLUMNS, "2 threads over 1", "sgemm's"])
    for scan in scans:
        for step, passes in (("inference", 1), ("training", 3)):
            flops = passes * workloads.unet_flops(scan)
            work = Case("ours", "unet", (scan, passes > 1))
            *cells, ours_on_one, sgemm_on_one = against_sgemm(
                timer,
                flops,
                work,
                ours_on_one=work._replace(threads=1),
                sgemm_on_one=Case("ceilings", "sgemm", threads=1),
            )
            by_column = dict(zip(COLUMNS, cells, strict=True))
            sgemm_on_two = SGEMM_FLOPS / by_column["sgemm, GFLOP/s"] / 1e6  # In milliseconds.
            scaling = ours_on_one / by_column["ours, ms"], sgemm_on_one / sgemm_on_two
            print_row([scan, step, flops / 1e9, *cells, *scaling])
