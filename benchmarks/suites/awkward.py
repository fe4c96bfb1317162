"""Convolutions of awkward sizes, by their useful rate beside the nearest round one."""

import itertools
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, share
from benchmarks.timer import Timer

# Input channels, output channels and kernel size.
PAIRS = [
    ((3, 32, 3), (4, 32, 3)),
    ((20, 20, 3), (16, 16, 3)),
    ((48, 100, 3), (48, 96, 3)),
    ((32, 32, 5), (32, 32, 3)),
]


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for scan, pair in itertools.product(workloads.available_scans(), PAIRS):
        names = ["{0} to {1}, {2}x{2}x{2}".format(*sizes) for sizes in pair]
        row = {"scan": scan, "case": names[0], "against": names[1]}
        flops = [workloads.conv_flops(workloads.voxels(scan), *sizes) for sizes in pair]
        for column, backward in (("forward", False), ("with both gradients", True)):
            cases = [
                Case("ours", "conv", (scan, inputs, backward, outputs, size))
                for inputs, outputs, size in pair
            ]
            awkward, plain = timer.milliseconds(awkward=cases[0], plain=cases[1]).values()
            row[column] = share(flops[0] / awkward / (flops[1] / plain))
        rows.append(row)
    yield Table("awkward sizes", rows)
