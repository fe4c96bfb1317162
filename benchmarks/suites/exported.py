"""The benchmark U-Net as a loaded SavedModel, native and portable."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    scans = workloads.available_scans()
    columns = ["cloud", "native, ms", "portable, ms", "ratio", "spconv, ms", "speed-up"]
    print_header("Exported U-Net", columns)
    if not scans:  # The small clouds are cut from a scan, so they are missing too.
        return
    for scan in [*scans, *workloads.SMALL_CLOUDS]:
        cases = {
            "native": Case("ours", "exported", (scan, False)),
            "portable": Case("ours", "exported", (scan, True)),
            "spconv": Case("spconv", "unet", (scan, False)),
        }
        native, portable, peer = timer.milliseconds(**cases).values()
        print_row([scan, native, portable, portable / native, peer, peer / native])
