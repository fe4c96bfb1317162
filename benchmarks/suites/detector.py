"""The detector of examples/detect.py: its precision, and its speed against second_lite.

The time of NMS depends on what a model finds, so the timed model is a trained one.
"""

import os
import tempfile
from collections.abc import Iterator

import numpy as np

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Row, Table, duration, number, ratio, share
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    if not workloads.available_scans():
        return
    with tempfile.TemporaryDirectory() as folder:
        seconds = timer.result_in_new_process(Case("our_detector", "train", (folder,)))
        yield Table("detector training", [{"training, s": number(seconds)}])
        yield Table("detector precision", timer.result(Case("our_detector", "scores", (folder,))))
        yield from speeds(timer, folder)


def speeds(timer: Timer, folder: str) -> Iterator[Table]:
    """Of the model that is saved in `folder`."""
    onnx_arguments = timer.result(Case("our_detector", "export", (folder,)))
    native, in_onnx, portable, ahead, all_round = timer.milliseconds(
        native=Case("our_detector", "exported", (folder, "native")),
        onnx=Case("onnx_runtime", "run", onnx_arguments),
        portable=Case("our_detector", "exported", (folder, "portable")),
        ahead=Case("second_lite", "forward", (False,)),
        all_round=Case("second_lite", "forward", (True,)),
    ).values()
    speed_ups = {
        "speed-up over second_lite ahead": ratio(ahead / native),
        "over second_lite all round": ratio(all_round / native),
    }
    yield Table("detector speed", [{"ours, ms": duration(native), **speed_ups}])
    exports = {
        "ONNX, of the native speed": share(native / in_onnx),
        "portable time over native": ratio(portable / native),
    }
    yield Table("exported detector", [exports])
    if "TFSO_ONNXRUNTIME" in os.environ:
        yield Table("detector's first result", _first_results(timer, folder))
    else:
        print("\nSkipped the programs in C++: TFSO_ONNXRUNTIME is not set.")


def _first_results(timer: Timer, folder: str) -> list[Row]:
    commands = timer.result(Case("our_detector", "commands", (folder,)))
    cases = {name: Case("programs", "to_the_end", command) for name, command in commands.items()}
    times = timer.milliseconds(**cases)
    peaks = {
        name: np.array(
            [timer.result(case._replace(function="peak_megabytes")) for _ in times[name]]
        )
        for name, case in cases.items()
    }
    return [
        {
            "measure": measure,
            "ONNX Runtime": duration(each["onnx"]),
            "TensorFlow's C API": duration(each["tensorflow"]),
            "share": share(each["onnx"] / each["tensorflow"]),
        }
        for measure, each in (("ms to the first result", times), ("peak MB", peaks))
    ]
