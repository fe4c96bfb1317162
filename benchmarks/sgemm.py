"""Times convolutions beside spconv, and as a share of the machine's best matrix product."""

from typing import NamedTuple

import numpy as np

from benchmarks.contenders.ceilings import SGEMM_FLOPS
from benchmarks.processes import Case
from benchmarks.tables import Row, duration, number, ratio, share
from benchmarks.timer import Timer

# Which is faster depends on the processor.
SGEMMS = {"openblas": Case("ceilings", "sgemm"), "onednn": Case("dense", "sgemm")}


class Timed(NamedTuple):
    labels: Row  # The cells that say what was timed.
    flops: int
    times: dict[str, np.ndarray]


def time_convolutions(timer: Timer, work: Case, **others: Case) -> dict[str, np.ndarray]:
    # On 2 threads a data race makes spconv's results wrong, so it is timed on 1 as well.
    peer = work._replace(library="spconv")
    return timer.milliseconds(
        ours=work, spconv=peer, spconv_on_one=peer._replace(threads=1), **SGEMMS, **others
    )


def _ceiling(timer: Timer) -> float:
    """In FLOP a millisecond. A disturbance can only slow a call, so the fastest one is truest."""
    return SGEMM_FLOPS / min(map(timer.fastest_call, SGEMMS.values()))


def ceiling_rows(timer: Timer) -> list[Row]:
    return [{"best sgemm, GFLOP/s": number(_ceiling(timer) / 1e6)}]


def row_of(timer: Timer, timed: Timed) -> Row:
    """Call this once the whole suite is timed, so that all its rows have one ceiling."""
    ours = timed.times["ours"]
    return timed.labels | {
        "ours, ms": duration(ours),
        "of sgemm": share(timed.flops / ours / _ceiling(timer)),
        "spconv, ms": duration(timed.times["spconv"]),
        "speed-up": ratio(timed.times["spconv"] / ours),
        "spconv on 1, ms": duration(timed.times["spconv_on_one"]),
    }
