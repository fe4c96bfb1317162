"""Pairwise IoU, against Keras's."""

from collections.abc import Iterator

from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for counts in ((2000, 2000), (100, 200_000)):
        ours, xla, graph = timer.milliseconds(
            ours=Case("dense", "iou", (True, False, counts)),
            xla=Case("dense", "iou", (False, True, counts)),
            graph=Case("dense", "iou", (False, False, counts)),
        ).values()
        rows.append(
            {
                "boxes": "{:,} x {:,}".format(*counts),
                "ours, ms": duration(ours),
                "speed-up over Keras under XLA": ratio(xla / ours),
                "over Keras in a graph": ratio(graph / ours),
            }
        )
    yield Table("box overlaps", rows)
