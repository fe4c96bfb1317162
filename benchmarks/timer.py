"""Times and measures cases, each in its library's process."""

import importlib.util
import math
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks import processes
from benchmarks.processes import Case
from benchmarks.rounds import timed_rounds

# What the contenders that may not be installed need.
_PACKAGES = {
    "spconv": "spconv",
    "spconv_networks": "spconv",
    "second_lite": "spconv",
    "box_peers": "powerboxes",
    "search_peers": "fpsample",
}


class Timer:
    def __init__(self, rounds: int, *, peers: bool) -> None:
        self._rounds, self._rng = rounds, random.Random(0)
        self._processes: dict[tuple[str, int], ProcessPoolExecutor] = {}
        self._fastest_calls: dict[str, float] = {}
        self._absent = set() if peers else {"stock", "stock_grids", "stock_points"}
        for library, package in _PACKAGES.items():
            if not peers or importlib.util.find_spec(package) is None:
                self._absent.add(library)

    def _call(self, case: Case, function: Callable[..., Any], *arguments: Any) -> Any:
        key = case.library, case.threads
        if key not in self._processes:
            self._processes[key] = processes.new_process(case.threads)
        return self._processes[key].submit(function, *arguments).result()

    def close(self) -> None:
        for process in self._processes.values():
            process.shutdown()
        self._processes.clear()

    def result(self, case: Case) -> Any:
        """What the case's function returns, such as a profile."""
        return self._call(case, processes.result_of, case)

    def result_in_new_process(self, case: Case) -> Any:
        with processes.new_process(case.threads) as process:
            return process.submit(processes.result_of, case).result()

    def megabytes(self, case: Case) -> float:
        """How far a new process, with its model and data ready, grows during its first calls."""
        if case.library in self._absent:
            return math.nan
        with processes.new_process(case.threads) as process:
            return process.submit(processes.peak_megabytes, case).result()

    def milliseconds(self, **cases: Case) -> dict[str, np.ndarray]:
        """Each case's time in every round. A library that is absent gets NaN."""
        present = {name: case for name, case in cases.items() if case.library not in self._absent}

        def take_turn(name: str) -> float:
            time.sleep(0.1)  # Lets the previous library's threads stop spinning.
            calls = self._call(cases[name], processes.take_turn, name)
            key = repr(cases[name])
            self._fastest_calls[key] = min([*calls, self._fastest_calls.get(key, math.inf)])
            return statistics.median(calls)

        for name, case in present.items():
            self._call(case, processes.prepare, name, case)
        times = timed_rounds(take_turn, list(present), self._rounds, self._rng)
        for case in present.values():
            self._call(case, processes.forget)
        return {name: times.get(name, np.full(self._rounds, math.nan)) for name in cases}

    def fastest_call(self, case: Case) -> float:
        """In milliseconds, of all that `milliseconds` has made of the case so far."""
        return self._fastest_calls[repr(case)]


def fastest(*contenders: np.ndarray) -> np.ndarray:
    """The rounds of the contender whose median is lowest."""
    return min(contenders, key=lambda times: np.nan_to_num(np.median(times), nan=math.inf))
