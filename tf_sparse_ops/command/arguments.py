"""What the commands on survey files share."""

import argparse
import functools
import signal
import sys
from collections.abc import Callable

from tf_sparse_ops.survey.classify import TILE_POINTS


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but is {text}")
    return int(text)


def add_tile_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--separate",
        action="store_true",
        help="classify each file alone: for files that do not share a coordinate system",
    )
    parser.add_argument(
        "--tile-points",
        type=positive_int,
        default=TILE_POINTS,
        metavar="N",
        help=f"fewer take less memory and more time, for the same classes (default: {TILE_POINTS})",
    )


def with_plain_errors(
    run: Callable[[argparse.Namespace], None],
) -> Callable[[argparse.Namespace], int]:
    """Bad input gets its message and an exit status, with no traceback."""

    @functools.wraps(run)
    def guarded(options: argparse.Namespace) -> int:
        try:
            run(options)
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except (ImportError, OSError, ValueError) as error:
            print(f"tso {options.subcommand}: {error}", file=sys.stderr)
            return 1
        return 0

    return guarded
