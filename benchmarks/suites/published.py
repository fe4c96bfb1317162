"""The published convolutional networks at their published sizes, and the profile of SPVCNN."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Row, Table, duration, number, ratio
from benchmarks.timer import Timer

STEPS = {"inference": False, "training": True}
WITH_A_PEER = ("MinkUNet", "VoxelBackbone8x")
WITHOUT_A_PEER = ("SPVCNN",)


def _times(timer: Timer, scan: str, name: str, step: str) -> Row:
    cases = {"ours": Case("our_networks", "network", (name, scan, STEPS[step]))}
    if name in WITH_A_PEER:
        cases["peer"] = cases["ours"]._replace(library="spconv_networks")
    times = timer.milliseconds(**cases)
    speed_up = ratio(times["peer"] / times["ours"]) if name in WITH_A_PEER else None
    return {
        "network": name,
        "step": step,
        "ours, ms": duration(times["ours"]),
        "speed-up over spconv": speed_up,
    }


def profile_row(timer: Timer, scan: str, name: str, step: str) -> Row:
    shares = timer.result(Case("our_networks", "profile", (name, scan, STEPS[step])))
    row: Row = {"network": name, "step": step}
    for column, start in (("convolutions, %", "SparseConv"), ("attention, %", "PatchAttention")):
        kinds = [kind for kind in shares if kind.startswith(start)]
        if kinds:
            row[column] = number(100.0 * sum(map(shares.pop, kinds)))
    others = [f"{kind} {100 * part:.1f}" for kind, part in shares.items()]
    return row | {"largest others, %": ", ".join(others[:5])}


def run(timer: Timer) -> Iterator[Table]:
    for scan in workloads.available_scans(1):
        names = (*WITH_A_PEER, *WITHOUT_A_PEER)
        rows = [_times(timer, scan, name, step) for name in names for step in STEPS]
        yield Table("published networks", rows)
        rows = [profile_row(timer, scan, name, step) for name in WITHOUT_A_PEER for step in STEPS]
        yield Table("SPVCNN's profile", rows)
