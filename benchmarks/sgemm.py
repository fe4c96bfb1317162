"""Times a case as a share of sgemm, beside its peers."""

from typing import Any

from benchmarks.contenders.ceilings import SGEMM_FLOPS
from benchmarks.timer import Case, Timer

# On 2 threads a data race makes spconv's results wrong, so it is timed on 1 as well.
COLUMNS = ["ours, ms", "of sgemm", "sgemm, GFLOP/s", "spconv, ms", "speed-up", "spconv on 1, ms"]


def against_sgemm(timer: Timer, flops: int, work: Case, **others: Case) -> list[Any]:
    """The cells for COLUMNS, and then the times of the other cases."""
    times = timer.milliseconds(
        ours=work,
        sgemm=Case("ceilings", "sgemm"),
        spconv=work._replace(library="spconv"),
        serial=work._replace(library="spconv", threads=1),
        **others,
    )
    ours, sgemm, peer, *rest = times.values()
    peak = SGEMM_FLOPS / sgemm  # In FLOP a millisecond.
    return [ours, f"{flops / ours / peak:.0%}", peak / 1e6, peer, peer / ours, *rest]
