"""The rate of arithmetic of a residual U-Net, as a share of the plain one's."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    for scan in workloads.available_scans(1):
        print_header("Residual U-Net", ["step", "residual, ms", "plain, ms", "rate"])
        more_work = workloads.unet_flops(scan, residual=True) / workloads.unet_flops(scan)
        for step, training in (("inference", False), ("training", True)):
            residual, plain = timer.milliseconds(
                residual=Case("ours", "unet", (scan, training, True)),
                plain=Case("ours", "unet", (scan, training)),
            ).values()
            print_row([step, residual, plain, f"{more_work * plain / residual:.0%}"])
