"""The published networks at their published sizes, and profiles of those with no peer."""

import math

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row

STEPS = {"inference": False, "training": True}
WITH_A_PEER = ("MinkUNet", "VoxelBackbone8x")
WITHOUT_A_PEER = ("SPVCNN", "PointTransformerV3")


def run(timer: Timer) -> None:
    for scan in workloads.available_scans(1):
        print_header("Published networks", ["network", "step", "ours, ms", "spconv, ms", "ratio"])
        for name in (*WITH_A_PEER, *WITHOUT_A_PEER):
            for step, training in STEPS.items():
                cases = {"ours": Case("our_networks", "network", (name, scan, training))}
                if name in WITH_A_PEER:
                    cases["peer"] = cases["ours"]._replace(library="spconv_networks")
                times = timer.milliseconds(**cases)
                peer = times.get("peer", math.nan)
                print_row([name, step, times["ours"], peer, peer / times["ours"]])

        columns = ["network", "step", "convolutions, %", "attention, %", "largest others, %"]
        print_header("Their profiles", columns)
        for name in WITHOUT_A_PEER:
            for step, training in STEPS.items():
                shares = timer.result(Case("our_networks", "profile", (name, scan, training)))
                totals = [
                    100.0 * sum(shares.pop(kind) for kind in list(shares) if kind.startswith(start))
                    for start in ("SparseConv", "PatchAttention")
                ]
                others = [f"{kind} {100 * share:.1f}" for kind, share in shares.items()]
                print_row([name, step, *totals, ", ".join(others[:5])])
