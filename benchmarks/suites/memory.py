"""The peak memory of a training step of the benchmark U-Net, above the idle process."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    scans = workloads.available_scans()
    print_header("Peak memory in training", ["scan", "ours, MB", "spconv, MB"])
    for scan in scans:
        peaks = [timer.megabytes(Case(name, "unet", (scan, True))) for name in ("ours", "spconv")]
        print_row([scan, *peaks])
