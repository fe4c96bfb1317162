"""A suite's tables as a JSON file, with the machine and the versions that they came from."""

import importlib.metadata
import json
import os
import platform
import re
from pathlib import Path

from benchmarks.tables import Row, Table

RECORDED = Path(__file__).with_name("results")  # What the docs show.
_PACKAGES = {"keras", "numpy", "opencv-python-headless", "powerboxes", "spconv", "tensorflow"}
_PACKAGES |= {"fpsample", "napf", "onnxruntime", "pykdtree", "scipy", "spconv-triton", "torch"}


def _processor() -> str:
    """A virtual machine's name for it may leave out the generation, which the numbers give."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    known = [name for name in ("cpu family", "model", "CPU part") if name in fields]
    name = fields.get("model name", platform.machine())
    return ", ".join([name, *(f"{field} {fields[field]}" for field in known)])


def write(path: Path, tables: list[Table], **hardware: str) -> None:
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    machine = {"processor": _processor(), "cores": len(os.sched_getaffinity(0)), **hardware}
    machine |= {name: installed[name] for name in sorted(_PACKAGES & set(installed))}
    # A line for each row keeps the differences between two runs readable.
    bodies = [
        f"{json.dumps(name)}: [\n" + ",\n".join(map(json.dumps, rows)) + "\n]"
        for name, rows in tables
    ]
    body = ",\n".join(bodies)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"machine": {json.dumps(machine)},\n"tables": {{\n{body}\n}}}}\n')


def read(folder: Path = RECORDED) -> dict[str, list[Row]]:
    """The tables of all suites, by name."""
    records = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    return {name: rows for record in records for name, rows in record["tables"].items()}
