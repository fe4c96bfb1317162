"""Pooling and grid operations on a LiDAR sweep with 64 channels, against stock ops."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row

OPERATIONS = (
    "max_pool k2s2",
    "max_pool k2s2 and its table",
    "max_pool k3s2",
    "avg_pool k2s2",
    "unpool k2s2",
    "global mean",
    "global max",
    "broadcast",
    "to_dense",
    "from_dense",
    "prune",
    "append",
    "match",
    "add",
)


def run(timer: Timer) -> None:
    for scan in workloads.available_scans()[:1]:
        print_header(f"Grid operations on {scan}", ["op", "ours, ms", "stock, ms", "speed-up"])
        for name in OPERATIONS:
            arguments = name, scan, 64
            ours, stock = timer.milliseconds(
                ours=Case("our_grids", "operation", arguments),
                stock=Case("stock_grids", "operation", arguments),
            ).values()
            print_row([name, ours, stock, stock / ours])
