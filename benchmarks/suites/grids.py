"""Pooling and grid operations on a LiDAR sweep with 64 channels, against stock ops."""

import itertools
from collections.abc import Iterator

import numpy as np

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio, share
from benchmarks.timer import Timer

CHANNELS = 64
OPERATIONS = (
    "max_pool k2s2",
    "max_pool k2s2 and its table",
    "max_pool k3s2",
    "avg_pool k2s2",
    "unpool k2s2",
    "global mean",
    "global max",
    "broadcast",
    "to_dense",
    "from_dense",
    "prune",
    "append",
    "match",
    "add",
)


def _bytes_moved(name: str, scan: str) -> int:
    """Of the features that must be read or written, or 0 for an op that is not just a copy."""
    sites, flat = len(workloads.voxels(scan)), workloads.top_view(scan, CHANNELS)
    coarse = len(np.unique(workloads.voxels(scan) // 2, axis=0))
    rows = {
        "unpool k2s2": sites + coarse,
        "global mean": sites,
        "global max": sites,
        "broadcast": sites,
        "to_dense": int(flat["shape"].prod()) + len(flat["coords"]),
        "from_dense": int(flat["shape"].prod()) + len(flat["coords"]),
        "prune": sites,
        "append": 4 * sites,
    }
    return rows.get(name, 0) * 4 * CHANNELS


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for scan, name in itertools.product(workloads.available_scans(1), OPERATIONS):
        arguments, moved = (name, scan, CHANNELS), _bytes_moved(name, scan)
        cases = {
            "ours": Case("our_grids", "operation", arguments),
            "stock": Case("stock_grids", "operation", arguments),
        }
        if moved:
            # A copy both reads and writes each of its bytes, so half as many move as much.
            cases["memcpy"] = Case("ceilings", "memcpy", (moved // 2,))
        times = timer.milliseconds(**cases)
        ours = times["ours"]
        rows.append(
            {
                "op": name,
                "ours, ms": duration(ours),
                "speed-up": ratio(times["stock"] / ours),
                "of memcpy": share(times["memcpy"] / ours) if moved else None,
            }
        )
    yield Table("grid operations", rows)
