"""A simulation of 16 cores. It shows what caps the gain, and measures no such machine."""

from collections.abc import Iterator

import numpy as np

from benchmarks import workloads
from benchmarks.contenders.our_simulation import FOLDER
from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio, share
from benchmarks.timer import Timer

CORES, ROUNDS = 16, 5
STEPS = {
    "U-Net inference": ("U-Net", False),
    "U-Net training": ("U-Net", True),
    "PTv3 training, 20,000 sites": ("PointTransformerV3", True),
}


def _seconds(timer: Timer, arguments: tuple, cores: int) -> tuple[float, float]:
    """Of a step: those outside our parallel loops, and the simulated ones inside."""
    case = Case("our_simulation", "loops_of_a_step", (*arguments, cores), threads=1)
    total, loops = timer.result(case)
    return total - sum(loop[1] for loop in loops), sum(loop[2] for loop in loops)


def run(timer: Timer) -> Iterator[Table]:
    if not any(FOLDER.glob("*/*.so")):
        print("\nSkipped the simulated cores: `make bench` builds their library.")
        return
    for scan in workloads.available_scans(1):
        rows = []
        for name, (network, training) in STEPS.items():
            arguments = network, scan, training
            rounds = [[_seconds(timer, arguments, n) for n in (1, CORES)] for _ in range(ROUNDS)]
            one, many = np.sum(rounds, 2).T
            rows.append(
                {
                    "step": name,
                    "one core, ms": duration(1e3 * one),
                    f"simulated gain on {CORES} cores": ratio(one / many),
                    "then outside our parallel loops": share(np.array(rounds)[:, 1, 0] / many),
                }
            )
        yield Table("simulated cores", rows)
