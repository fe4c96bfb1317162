"""Trilinear interpolation of 64 channels at a scan's own points, with the search for corners."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Table, duration, ratio
from benchmarks.timer import Timer

FORMS = ("gathers", "gathers under XLA", "sparse product")


def run(timer: Timer) -> Iterator[Table]:
    for scan in workloads.available_scans(1):
        cases = {form: Case("stock_points", "interpolate", (scan, 64, form)) for form in FORMS}
        times = timer.milliseconds(ours=Case("our_networks", "interpolate", (scan, 64)), **cases)
        speed_ups = {f"speed-up over {form}": ratio(times[form] / times["ours"]) for form in FORMS}
        yield Table("interpolation", [{"ours, ms": duration(times["ours"]), **speed_ups}])
