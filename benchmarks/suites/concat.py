"""Concat and Unpack on float32, against the stock ops and a plain copy."""

import math
from collections.abc import Iterator

from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio, share
from benchmarks.timer import Timer

CASES = [
    ("concat", [(1_000_000, 1)] * 4, 1),
    ("concat", [(1_000_000, 3), (1_000_000, 1)], 1),
    ("concat", [(200_000, 32)] * 2, 1),
    ("unpack", [(100_000, 32)], 1),
    ("concat", [(2, 3)] * 2, 1),
    ("concat", [(100, 16)] * 2, 1),
    ("concat", [(4000, 16)] * 2, 1),
    ("concat", [(100, 3)] * 200, 1),
    ("concat", [(1000, 64)] * 2, 0),
    ("concat", [(50_000, 32)] * 2, 0),
    ("concat", [(8, 56, 56, 64)] * 2, 3),
    ("concat", [(64, 5000)] * 3, 1),
    ("unpack", [(3, 5)], 0),
    ("unpack", [(100, 4)], 1),
    ("unpack", [(64, 4096)], 0),
    ("unpack", [(64, 4099)], 0),
    ("unpack", [(32, 100, 256)], 1),
    ("unpack", [(1_000_000, 4)], 1),
]


def _describe(shapes: list[tuple[int, ...]]) -> str:
    if len(set(shapes)) == 1:
        return f"{len(shapes)} x {list(shapes[0])}"
    return ", ".join(str(list(shape)) for shape in shapes)


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for op, shapes, axis in CASES:
        size = 4 * sum(map(math.prod, shapes))  # In bytes.
        # The first two arguments say whether the op is ours, and whether it is traced.
        ours, stock, ours_eager, stock_eager, memcpy = timer.milliseconds(
            ours=Case("dense", op, (True, True, shapes, axis)),
            stock=Case("dense", op, (False, True, shapes, axis)),
            ours_eager=Case("dense", op, (True, False, shapes, axis)),
            stock_eager=Case("dense", op, (False, False, shapes, axis)),
            memcpy=Case("ceilings", "memcpy", (size,)),
        ).values()
        rows.append(
            {
                "op": op,
                "inputs": _describe(shapes),
                "axis": axis,
                "ours, ms": duration(ours),
                "speed-up": ratio(stock / ours),
                "eager speed-up": ratio(stock_eager / ours_eager),
                "of memcpy": share(memcpy / ours),
            }
        )
    yield Table("concat and unpack", rows)
