"""What inference gains by skipping the zeros that ReLU leaves."""

import os
import tempfile
from collections.abc import Iterator
from unittest import mock

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Row, Table, duration, ratio
from benchmarks.timer import Timer


def _row(timer: Timer, function: str, argument: str) -> Row:
    times = timer.milliseconds(
        skipping=Case("our_zeros", function, (argument, True)),
        dense=Case("our_zeros", function, (argument, False)),
    )
    return {
        "ms": duration(times["skipping"]),
        "speed-up": ratio(times["dense"] / times["skipping"]),
    }


def run(timer: Timer) -> Iterator[Table]:
    for scan in workloads.available_scans(1):
        rows = []
        with tempfile.TemporaryDirectory() as folder:
            timer.result(Case("our_zeros", "train_wide_segmenter", (folder,)))
            supported = timer.result(Case("our_zeros", "instruction_sets"))
            networks = {
                "U-Net, random weights": ("random_unet", scan),
                "U-Net, trained": ("trained_unet", folder),
                "one layer, 70% zeros": ("layer", scan),
            }
            for name in (name for name in ("avx2", "avx512") if name in supported):
                timer.close()  # A process chooses its instructions once.
                with mock.patch.dict(os.environ, TFSO_CPU_ISA=name):
                    for network, case in networks.items():
                        rows.append(
                            {"instructions": name, "network": network, **_row(timer, *case)}
                        )
        yield Table("skipping zeros", rows)
