"""Runs the named suites, or all of them."""

import argparse
import importlib
import pkgutil

from benchmarks import suites
from benchmarks.timer import Timer


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(names))
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender")
    parser.add_argument("--no-peers", action="store_true", help="time only us and the ceilings")
    arguments = parser.parse_args()
    for name in arguments.suites:
        if name not in names:
            parser.error(f"the suites are {', '.join(names)}, and not {name}")
    timer = Timer(arguments.rounds, peers=not arguments.no_peers)
    for name in arguments.suites or names:
        importlib.import_module(f"benchmarks.suites.{name}").run(timer)


if __name__ == "__main__":
    main()
