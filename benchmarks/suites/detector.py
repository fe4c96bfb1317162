"""The detector of examples/detect.py, against second_lite in spconv and PyTorch.

The time of NMS depends on what a model finds, so this first trains one, and prints its precision.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row

EXAMPLE = Path(__file__).parents[2] / "examples/detect.py"


def run(timer: Timer) -> None:
    if not workloads.available_scans():
        return
    with tempfile.TemporaryDirectory() as folder:
        data = ["--train", workloads.kitti_path("train"), "--test", workloads.kitti_path("val")]
        start = time.perf_counter()
        printed = subprocess.check_output(
            [sys.executable, EXAMPLE, *data, "--out", folder], text=True
        )
        print(f"\n### The detector, after {time.perf_counter() - start:.0f} s\n")
        print(printed[printed.index("AP at IoU") : printed.index("Drew")], flush=True)
        model = Path(folder) / "detector.keras"
        timer.result(Case("our_detection", "print_int8_precision", (model, EXAMPLE)))
        print_times(timer, Path(folder) / "saved_model")


def print_times(timer: Timer, saved_model: Path) -> None:
    ours, *peers = timer.milliseconds(
        ours=Case("our_detection", "detector", (saved_model,)),
        ahead=Case("second_lite", "forward", (False,)),
        all_round=Case("second_lite", "forward", (True,)),
    ).values()
    print_header(
        "A whole sweep",
        ["second_lite's range", "ours all round, ms", "second_lite, ms", "speed-up"],
    )
    for name, peer in zip(("ahead, as published", "all round"), peers, strict=True):
        print_row([name, ours, peer, peer / ours])
