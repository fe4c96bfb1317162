"""Trilinear interpolation of 64 channels at a scan's own points, with the search for corners."""

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row

FORMS = ("gathers", "gathers under XLA", "sparse product")


def run(timer: Timer) -> None:
    for scan in workloads.available_scans(1):
        cases = {form: Case("stock_points", "interpolate", (scan, 64, form)) for form in FORMS}
        ours, *stock = timer.milliseconds(
            ours=Case("our_networks", "interpolate", (scan, 64)), **cases
        ).values()
        print_header("Interpolation", ["ours, ms", *(f"{form}, ms" for form in FORMS), "ratio"])
        print_row([ours, *stock, min(stock) / ours])
