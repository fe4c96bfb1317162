"""A 3x3x3 submanifold convolution whose table is ready."""

from benchmarks import workloads
from benchmarks.sgemm import COLUMNS, against_sgemm
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    scans = workloads.available_scans(2)
    for title, passes in (("Convolution, forward", 1), ("Convolution with both gradients", 3)):
        print_header(title, ["scan", "C", *COLUMNS, "stock ops, ms"])
        for scan in scans:
            for channels in (16, 32, 64, 128):
                flops = passes * workloads.conv_flops(workloads.voxels(scan), channels, channels)
                work = Case("ours", "conv", (scan, channels, passes > 1))
                cells = against_sgemm(timer, flops, work, stock=work._replace(library="stock"))
                print_row([scan, channels, *cells])
