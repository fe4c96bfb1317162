"""Times what `pack` wrote: `python -m benchmarks.many_cores.run FOLDER LIBRARY`.

LIBRARY is the file at `tso.library_path("onnxruntime")`. This needs only NumPy, onnx and
ONNX Runtime.
"""

import argparse
import collections
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from benchmarks import records, workloads
from benchmarks.tables import Row, Table, duration, markdown, ratio

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

ROUNDS = 3
SECONDS_IN_TURN = 0.3
_steps: dict[str, tuple[onnxruntime.InferenceSession, dict[str, np.ndarray]]] = {}


def _with_random_weights(path: Path) -> bytes:
    model, rng = onnx.load(path), np.random.default_rng(0)
    for weight in model.graph.initializer:
        if not weight.raw_data and np.prod(weight.dims) > 0:
            values = rng.random(weight.dims, np.float32) - np.float32(0.5)
            weight.raw_data = (values * float(np.prod(weight.dims[:-1]) ** -0.5)).tobytes()
    return model.SerializeToString()


def _load(name: str, path: Path, library: str, cores: int, profile: str | None = None) -> None:
    """Our ops take their count of threads from the cores that the process may use."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(library)
    options.intra_op_num_threads = cores
    options.add_session_config_entry("session.force_spinning_stop", "1")  # After each run.
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, profile
    session = onnxruntime.InferenceSession(_with_random_weights(path), options)
    points = np.load(path.with_suffix(".npy"))[None]
    feed = {
        "points": points,
        "features": workloads.random(*points.shape[:2], workloads.UNET_INPUTS),
    }
    for _ in range(2):  # The first run plans the memory, and the second faults it in.
        session.run(None, feed)
    _steps[name] = session, feed


def _take_turn(name: str) -> float:
    """The median milliseconds of a few runs."""
    session, feed = _steps[name]
    seconds: list[float] = []
    while sum(seconds) < SECONDS_IN_TURN:
        start = time.perf_counter()
        session.run(None, feed)
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds)


def _profile(path: Path, library: str, cores: int) -> dict[str, float]:
    """The milliseconds of each type of op in one run."""
    with tempfile.TemporaryDirectory() as folder:
        _load("profiled", path, library, cores, f"{folder}/profile")
        session, feed = _steps.pop("profiled")
        session.run(None, feed)
        events = json.loads(Path(session.end_profiling()).read_text())
    last_start = max(event["ts"] for event in events if event["name"] == "model_run")
    times: dict[str, float] = collections.defaultdict(float)
    for event in events:
        if event["cat"] == "Node" and event["ts"] >= last_start:
            times[event["args"]["op_name"]] += event["dur"] / 1e3
    return times


def _gains(path: Path, library: str, processes: dict[int, ProcessPoolExecutor]) -> Row:
    loads = [each.submit(_load, "timed", path, library, n) for n, each in processes.items()]
    for load in loads:
        load.result()
    rounds = [
        [each.submit(_take_turn, "timed").result() for each in processes.values()]
        for _ in range(ROUNDS)
    ]
    times = dict(zip(processes, np.transpose(rounds), strict=True))
    gains = {f"gain on {n}": ratio(times[1] / times[n]) for n in times if n > 1}
    return {"step": path.stem, "one core, ms": duration(times[1]), **gains}


def _gains_of_ops(path: Path, library: str, processes: dict[int, ProcessPoolExecutor]) -> list[Row]:
    one, many = (
        processes[n].submit(_profile, path, library, n).result() for n in (1, max(processes))
    )
    return [
        {"op": op, "one core, ms": one[op], "all cores, ms": many[op], "gain": one[op] / many[op]}
        for op in sorted(many, key=many.__getitem__, reverse=True)[:14]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("library")
    parser.add_argument("--cores", type=int, nargs="+", default=[2, 4, 8, 16])
    parser.add_argument("--steps", default="*", help="a pattern for their names")
    parser.add_argument("--profile", action="store_true", help="print each op's gain instead")
    parser.add_argument("--out", type=Path, default=Path("out/bench"), help="default: out/bench")
    arguments = parser.parse_args()
    if max(arguments.cores) > len(os.sched_getaffinity(0)):
        parser.error("this machine has fewer cores than --cores asks for")
    context = multiprocessing.get_context("spawn")
    processes = {n: ProcessPoolExecutor(1, context) for n in [1, *arguments.cores]}
    paths = sorted(arguments.folder.glob(f"{arguments.steps}.onnx"), reverse=True)
    if arguments.profile:
        for path in paths:
            rows = _gains_of_ops(path, arguments.library, processes)
            print(f"\n### {path.stem}\n\n{markdown(rows)}", flush=True)
        return
    table = Table("many cores", [_gains(path, arguments.library, processes) for path in paths])
    print(markdown(table.rows))
    records.write(arguments.out / "many_cores.json", [table])


if __name__ == "__main__":
    main()
