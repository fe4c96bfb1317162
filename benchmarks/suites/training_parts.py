"""Two parts of a training step: the Lovász loss, and a kernel gradient of few rows."""

from collections.abc import Iterator

from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio
from benchmarks.timer import Timer

POINTS, CLASSES, ROWS = 115_000, 20, 1000


def run(timer: Timer) -> Iterator[Table]:
    times = timer.milliseconds(
        ours=Case("our_training", "lovasz", (POINTS, CLASSES)),
        stock=Case("our_training", "stock_lovasz", (POINTS, CLASSES)),
    )
    row = {"points": POINTS, "classes": CLASSES, "ms": duration(times["ours"])}
    yield Table("Lovász", [row | {"speed-up": ratio(times["stock"] / times["ours"])}])

    rows = []
    for channels in (128, 256, 512):
        case = Case("our_training", "linear_kernel_gradient", (ROWS, channels))
        times = timer.milliseconds(two=case, one=case._replace(threads=1))
        row = {"channels": channels, "ms": duration(times["two"])}
        rows.append(row | {"speed-up over 1 thread": ratio(times["one"] / times["two"])})
    yield Table("kernel gradient of few rows", rows)
