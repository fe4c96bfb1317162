"""Point Transformer V3 and LitePT at their published sizes."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.suites.published import STEPS, profile_row
from benchmarks.tables import Table, duration, ratio
from benchmarks.timer import Timer

NETWORKS = ("PointTransformerV3", "LitePT")


def run(timer: Timer) -> Iterator[Table]:
    for scan in workloads.available_scans(1):
        rows = []
        for step, training in STEPS.items():
            full, lite = ((name, scan, training) for name in NETWORKS)
            times = timer.milliseconds(
                full=Case("our_networks", "network", full),
                stock=Case("our_networks", "network_with_stock_norms", full),
                lite=Case("our_networks", "network", lite),
            )
            rows.append(
                {
                    "step": step,
                    "PTv3, ms": duration(times["full"]),
                    "speed-up over stock norms": ratio(times["stock"] / times["full"]),
                    "LitePT, ms": duration(times["lite"]),
                    "speed-up over PTv3": ratio(times["full"] / times["lite"]),
                }
            )
        yield Table("transformers", rows)
        rows = [profile_row(timer, scan, name, step) for name in NETWORKS for step in STEPS]
        yield Table("transformers' profiles", rows)
