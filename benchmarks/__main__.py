"""Runs the named suites, or all of them. It prints their tables, and writes them as JSON."""

import argparse
import importlib
import os
import pkgutil
from pathlib import Path

from benchmarks import records, suites, tables
from benchmarks.timer import Timer


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(names))
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender")
    parser.add_argument("--no-peers", action="store_true", help="time only us and the ceilings")
    parser.add_argument("--out", type=Path, default=Path("out/bench"), help="default: out/bench")
    arguments = parser.parse_args()
    for name in arguments.suites:
        if name not in names:
            parser.error(f"the suites are {', '.join(names)}, and not {name}")
    # Pinning OpenBLAS to an older kernel would lower the ceiling. It reads these when NumPy is
    # imported, so they must be gone before a contender's process starts.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    for name in arguments.suites or names:
        timer = Timer(arguments.rounds, peers=not arguments.no_peers)
        measured = []
        for table in importlib.import_module(f"benchmarks.suites.{name}").run(timer):
            if table.rows:
                print(f"\n### {table.name}\n\n{tables.markdown(table.rows)}", flush=True)
                measured.append(table)
        timer.close()
        if measured:
            records.write(arguments.out / f"{name}.json", measured)


if __name__ == "__main__":
    main()
