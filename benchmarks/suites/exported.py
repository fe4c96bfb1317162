"""The benchmark U-Net as a loaded SavedModel, native and portable."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    scans, rows = workloads.available_scans(), []
    if not scans:  # The small clouds are cut from a scan, so they are missing too.
        return
    for scan in [*scans, *workloads.SMALL_CLOUDS]:
        native, portable, peer = timer.milliseconds(
            native=Case("ours", "exported", (scan, False)),
            portable=Case("ours", "exported", (scan, True)),
            spconv=Case("spconv", "unet", (scan, False)),
        ).values()
        rows.append(
            {
                "cloud": scan,
                "native, ms": duration(native),
                "speed-up over spconv": ratio(peer / native),
                "portable over native": ratio(portable / native),
            }
        )
    yield Table("exported U-Net", rows)
