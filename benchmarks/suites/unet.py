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
            serial = {
                "alone": work._replace(threads=1),
                "lone": Case("ceilings", "sgemm", threads=1),
            }
            *cells, alone, lone_sgemm = against_sgemm(timer, flops, work, **serial)
            scaling = alone / cells[0], lone_sgemm / (SGEMM_FLOPS / cells[2] / 1e6)
            print_row([scan, step, flops / 1e9, *cells, *scaling])
