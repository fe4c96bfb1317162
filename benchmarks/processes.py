"""The processes that contenders run in.

Each library has one of its own, so that their thread pools and allocators do not meet. But for
`new_process`, the functions here are sent to such a process, and run there.
"""

import importlib
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

THREADS = 2
_TURN_SECONDS = 0.15
_prepared: dict[str, Callable[[], Any]] = {}


class Case(NamedTuple):
    library: str  # A module in `contenders`.
    function: str
    arguments: tuple[Any, ...] = ()
    threads: int = THREADS


def new_process(threads: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), set_threads, (threads,))


def set_threads(threads: int) -> None:
    for name in ("OMP", "OPENBLAS", "MKL", "RAYON"):
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = str(threads)
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def result_of(case: Case) -> Any:
    module = importlib.import_module(f"benchmarks.contenders.{case.library}")
    return getattr(module, case.function)(*case.arguments)


def prepare(name: str, case: Case) -> None:
    """The case's function must return the call that is to be timed."""
    _prepared[name] = result_of(case)
    _prepared[name]()


def take_turn(name: str) -> list[float]:
    """The milliseconds of each call."""
    times: list[float] = []
    deadline = time.perf_counter() + _TURN_SECONDS
    while time.perf_counter() < deadline or not times:
        start = time.perf_counter()
        _prepared[name]()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def forget() -> None:
    _prepared.clear()


def _kilobytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def peak_megabytes(case: Case) -> float:
    call = result_of(case)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    idle = _kilobytes("VmRSS")
    for _ in range(3):
        call()
    return (_kilobytes("VmHWM") - idle) * 1024 / 1e6
