"""The detector of examples/detect.py: its precision, and its speed against second_lite.

The time of NMS depends on what a model finds, so the timed model is a trained one.
"""

import tempfile
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, duration, number, ratio
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    if not workloads.available_scans():
        return
    with tempfile.TemporaryDirectory() as folder:
        seconds = timer.result_in_new_process(Case("our_detector", "train", (folder,)))
        yield Table("detector training", [{"training, s": number(seconds)}])
        yield Table("detector precision", timer.result(Case("our_detector", "scores", (folder,))))
        ours, *peers = timer.milliseconds(
            ours=Case("our_detector", "exported", (folder,)),
            ahead=Case("second_lite", "forward", (False,)),
            all_round=Case("second_lite", "forward", (True,)),
        ).values()
    columns = "speed-up over second_lite ahead", "over second_lite all round"
    speed_ups = {name: ratio(peer / ours) for name, peer in zip(columns, peers, strict=True)}
    yield Table("detector speed", [{"ours, ms": duration(ours), **speed_ups}])
