"""The detector's precision on frames that had no part in choosing its recipe.

The training frames are cut into folds. Each fold is scored by a model that learnt from the others.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks import workloads
from benchmarks.processes import THREADS, Case
from benchmarks.tables import Table
from benchmarks.timer import Timer

FOLDS = 4


def run(timer: Timer) -> Iterator[Table]:
    if not workloads.available_scans():
        return
    # Nothing is timed, and two trainings on a thread each finish sooner than one after the other.
    cases = [Case("our_detector", "held_out", (fold, FOLDS), threads=1) for fold in range(FOLDS)]
    with ThreadPoolExecutor(THREADS) as pool:
        folds = list(pool.map(timer.result_in_new_process, cases))
    yield Table("detector folds", timer.result(Case("our_detector", "fold_scores", (folds,))))
