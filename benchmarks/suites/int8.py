"""The benchmark U-Net after `tso.quantize`, against itself in float32."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    scans = workloads.available_scans()
    print_header("int8 U-Net", ["scan", "int8, ms", "float32, ms", "speed-up"])
    for scan in scans:
        narrow, wide = timer.milliseconds(
            int8=Case("ours", "int8_unet", (scan,)), float32=Case("ours", "unet", (scan, False))
        ).values()
        print_row([scan, narrow, wide, wide / narrow])
