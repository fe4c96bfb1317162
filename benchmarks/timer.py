"""Times libraries against each other on a noisy machine.

Each library has a process of its own, so that their thread pools and allocators do not meet. They
take turns for several rounds, so that a slow spell falls on all of them.
"""

import importlib
import importlib.util
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

THREADS = 2
_TURN_SECONDS = 0.15
# What the contenders that may not be installed need.
_PACKAGES = {
    "spconv": "spconv",
    "spconv_networks": "spconv",
    "second_lite": "spconv",
    "box_peers": "powerboxes",
}
_calls: dict[str, Callable[[], Any]] = {}  # In a library's process.


class Case(NamedTuple):
    library: str  # A module in `contenders`.
    function: str
    arguments: tuple[Any, ...] = ()
    threads: int = THREADS


def _start(threads: int) -> None:
    for name in ("OMP", "OPENBLAS", "MKL", "RAYON"):
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = str(threads)
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # Pinning OpenBLAS to an older kernel would lower the ceiling.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)


def _result(case: Case) -> Any:
    module = importlib.import_module(f"benchmarks.contenders.{case.library}")
    return getattr(module, case.function)(*case.arguments)


def _prepare(name: str, case: Case) -> None:
    _calls[name] = _result(case)
    _calls[name]()


def _take_turn(name: str) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + _TURN_SECONDS
    while time.perf_counter() < deadline or not times:
        start = time.perf_counter()
        _calls[name]()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _kilobytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def _peak_megabytes(case: Case) -> float:
    call = _result(case)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    idle = _kilobytes("VmRSS")
    for _ in range(3):
        call()
    return (_kilobytes("VmHWM") - idle) * 1024 / 1e6


def _new_process(threads: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (threads,))


def _forget() -> None:
    _calls.clear()


class Timer:
    def __init__(self, rounds: int, *, peers: bool) -> None:
        self._rounds = rounds
        self._processes: dict[tuple[str, int], ProcessPoolExecutor] = {}
        self._absent = set() if peers else {"stock", "stock_grids", "stock_points"}
        for library, package in _PACKAGES.items():
            if not peers or importlib.util.find_spec(package) is None:
                self._absent.add(library)

    def _call(self, case: Case, function: Callable[..., Any], *arguments: Any) -> Any:
        key = case.library, case.threads
        if key not in self._processes:
            self._processes[key] = _new_process(case.threads)
        return self._processes[key].submit(function, *arguments).result()

    def result(self, case: Case) -> Any:
        """What the case's function returns, such as a profile."""
        return self._call(case, _result, case)

    def result_in_new_process(self, case: Case) -> Any:
        with _new_process(case.threads) as process:
            return process.submit(_result, case).result()

    def megabytes(self, case: Case) -> float:
        """How far a new process, with its model and data ready, grows during its first calls."""
        if case.library in self._absent:
            return math.nan
        with _new_process(case.threads) as process:
            return process.submit(_peak_megabytes, case).result()

    def milliseconds(self, **cases: Case) -> dict[str, float]:
        """The median time of each case, or NaN for a library that is absent."""
        present = {name: case for name, case in cases.items() if case.library not in self._absent}
        turns: dict[str, list[float]] = {name: [] for name in present}
        for name, case in present.items():
            self._call(case, _prepare, name, case)
        for _ in range(self._rounds):
            for name, case in present.items():
                time.sleep(0.1)  # Lets the previous library's threads stop spinning.
                turns[name].append(self._call(case, _take_turn, name))
        for case in present.values():
            self._call(case, _forget)
        return {name: 1e3 * statistics.median(turns.get(name, [math.nan])) for name in cases}


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Sequence[Any]) -> None:
    """One row of a Markdown table."""

    def text(cell: Any) -> str:
        if not isinstance(cell, float):
            return str(cell)
        if math.isnan(cell):
            return "-"
        return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)
