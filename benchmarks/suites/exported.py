"""The benchmark U-Net in each of its three exports."""

import tempfile
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Row, Table, duration, ratio, share
from benchmarks.timer import Timer


def _row(timer: Timer, scan: str, folder: str) -> Row:
    cases = {
        "native": Case("ours", "exported", (scan, False)),
        "onnx": Case(
            "onnx_runtime", "run", timer.result(Case("ours", "onnx_unet", (scan, folder)))
        ),
        "portable": Case("ours", "exported", (scan, True)),
    }
    # The U-Net's own table has the times and the speed-ups on whole scans.
    is_small = scan in workloads.SMALL_CLOUDS
    if is_small:
        cases["spconv"] = Case("spconv", "unet", (scan, False))
    native, in_onnx, portable, *peer = timer.milliseconds(**cases).values()
    return {
        "cloud": scan,
        "ONNX, of the native speed": share(native / in_onnx),
        "portable time over native": ratio(portable / native),
        "native, ms": duration(native) if is_small else None,
        "speed-up over spconv": ratio(peer[0] / native) if is_small else None,
    }


def run(timer: Timer) -> Iterator[Table]:
    scans = workloads.available_scans()
    if not scans:  # The small clouds are cut from a scan, so they are missing too.
        return
    with tempfile.TemporaryDirectory() as folder:
        rows = [_row(timer, scan, folder) for scan in [*scans, *workloads.SMALL_CLOUDS]]
    yield Table("exported U-Net", rows)
