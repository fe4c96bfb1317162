"""Convolutions of awkward sizes, by their useful rate beside the nearest round one."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row

# Input channels, output channels and kernel size.
PAIRS = [
    ((3, 32, 3), (4, 32, 3)),
    ((20, 20, 3), (16, 16, 3)),
    ((48, 100, 3), (48, 96, 3)),
    ((32, 32, 5), (32, 32, 3)),
]


def share(timer: Timer, scan: str, pair: tuple[tuple[int, int, int], ...], backward: bool) -> str:
    """The awkward case's rate of useful arithmetic, as a share of the round case's."""
    awkward, plain = (
        Case("ours", "conv", (scan, inputs, backward, outputs, size))
        for inputs, outputs, size in pair
    )
    times = timer.milliseconds(awkward=awkward, plain=plain)
    flops = [workloads.conv_flops(workloads.voxels(scan), *sizes) for sizes in pair]
    return f"{flops[0] / times['awkward'] / (flops[1] / times['plain']):.0%}"


def run(timer: Timer) -> None:
    scans = workloads.available_scans()
    print_header("Awkward sizes: forward, and with both gradients", ["case", "against", *scans])
    for pair in PAIRS:
        names = ["{0} to {1}, {2}x{2}x{2}".format(*sizes) for sizes in pair]
        cells = []
        for scan in scans:
            shares = [share(timer, scan, pair, backward) for backward in (False, True)]
            cells.append(", ".join(shares))
        print_row([*names, *cells])
