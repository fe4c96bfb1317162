"""Reads the command line, and hands it to a subcommand."""

import argparse
from collections.abc import Sequence

from tf_sparse_ops._command import check, evaluate, predict, train

# Each module has a `SUMMARY`, `add_arguments(parser)`, and `run(options)` for the exit status.
SUBCOMMANDS = {"train": train, "evaluate": evaluate, "predict": predict, "check": check}


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status. `arguments` defaults to those of the process."""
    parser = argparse.ArgumentParser(prog="tso", description="Tools of tf_sparse_ops.")
    subparsers = parser.add_subparsers(dest="subcommand", required=True)
    for name, module in SUBCOMMANDS.items():
        module.add_arguments(
            subparsers.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        )
    options = parser.parse_args(arguments)
    return SUBCOMMANDS[options.subcommand].run(options)
