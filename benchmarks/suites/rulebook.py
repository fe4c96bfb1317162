"""Our voxelization and 3x3x3 table together, against spconv's rulebook alone."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    scans = workloads.available_scans(2)
    print_header(
        "Voxelization and table", ["scan", "ours, ms", "spconv's rulebook, ms", "speed-up"]
    )
    for scan in scans:
        ours, peer = timer.milliseconds(
            ours=Case("ours", "rulebook", (scan,)), spconv=Case("spconv", "rulebook", (scan,))
        ).values()
        print_row([scan, ours, peer, peer / ours])
