"""Batch norm and ReLU in training, forward and backward."""

from collections.abc import Iterator

from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio
from benchmarks.timer import Timer


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for shape in ((80000, 32), (20000, 100)):
        ours, stock = timer.milliseconds(
            ours=Case("ours", "batch_norm", shape), stock=Case("stock", "batch_norm", shape)
        ).values()
        rows.append(
            {
                "features": str(list(shape)),
                "ours, ms": duration(ours),
                "speed-up over Keras": ratio(stock / ours),
            }
        )
    yield Table("batch norm", rows)
