"""Time and peak memory for each point, as the cloud grows."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    for scan in workloads.available_scans(1):
        print_header("Scaling", ["million points", "ms a million", "peak MB a million"])
        cases = {str(count): Case("ours", "tiled", (scan, count * 10**6)) for count in (1, 3, 10)}
        for count, time in timer.milliseconds(**cases).items():
            print_row([count, time / int(count), timer.megabytes(cases[count]) / int(count)])
