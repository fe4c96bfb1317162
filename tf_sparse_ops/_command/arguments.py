"""What the commands on survey files share."""

import argparse
import errno
import functools
import re
import signal
import sys
import warnings
from collections.abc import Callable

from tf_sparse_ops._survey.classify import TILE_POINTS, Settings
from tf_sparse_ops._survey.fields import Renames
from tf_sparse_ops._survey.sources import UNITS, Stated
from tf_sparse_ops.io.cloud_file import Columns

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but is {text}")
    return int(text)


def _rename(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})=([0-9]{1,9})", text)
    if found is None:
        raise argparse.ArgumentTypeError(f"must be two classes, such as 64=1, but is {text!r}")
    return int(found[1]), int(found[2])


def _columns(text: str) -> Columns:
    return int(text) if text.isdecimal() else text.split(",")


def add_list(parser: argparse.ArgumentParser, name: str, **options: object) -> None:
    """An option with several values, which may also be given several times."""
    parser.add_argument(name, nargs="+", action="extend", default=[], **options)  # type: ignore[arg-type]


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label", type=str.lower, metavar="FIELD", help="the field that holds the classes"
    )
    add_list(parser, "--ignore", type=int, metavar="CLASS", help="count as unlabelled")


def add_file_arguments(parser: argparse.ArgumentParser, map_help: str) -> None:
    add_list(parser, "--map", type=_rename, metavar="OLD=NEW", help=map_help)
    add_list(parser, "--without", type=str.lower, metavar="FEATURE", help="do without a feature")
    parser.add_argument(
        "--unit",
        nargs="+",
        choices=UNITS,
        metavar="UNIT",
        help=f"of all files, whatever they state; a second is that of z ({', '.join(UNITS)})",
    )
    parser.add_argument(
        "--columns",
        type=_columns,
        metavar="N",
        help="of .bin files: their number, or their names as in x,y,z,red,green,blue",
    )
    places = parser.add_mutually_exclusive_group()
    places.add_argument(
        "--separate", action="store_true", help="each file is a place of its own, such as a room"
    )
    places.add_argument(
        "--together", action="store_true", help="files that cover each other are of one place"
    )
    parser.add_argument(
        "--tile-points",
        type=positive_int,
        default=TILE_POINTS,
        metavar="N",
        help=f"fewer take less memory and more time, for the same classes (default: {TILE_POINTS})",
    )


def stated_in(options: argparse.Namespace) -> Stated:
    units = options.unit
    if units is not None and len(units) > 2:
        raise ValueError(f"--unit takes one unit, or a second for z, but got {units}.")
    return Stated(options.columns, units and (UNITS[units[0]], UNITS[units[-1]]))


def renames_in(options: argparse.Namespace) -> Renames:
    renames = sorted(set(options.map))
    if len(dict(renames)) < len(renames):
        raise ValueError("--map gives one class two new names.")
    return renames


def settings_in(options: argparse.Namespace) -> Settings:
    return Settings(options.tile_points, options.separate, options.together)


def with_plain_errors(
    run: Callable[[argparse.Namespace], None],
) -> Callable[[argparse.Namespace], int]:
    """Bad input gets its message and an exit status, with no traceback."""

    @functools.wraps(run)
    def guarded(options: argparse.Namespace) -> int:
        def say(message: object, *_: object) -> None:
            sys.stdout.flush()
            print(f"tso {options.subcommand}: {message}", file=sys.stderr)

        try:
            with warnings.catch_warnings():
                warnings.showwarning = say  # type: ignore[assignment]
                run(options)
        except (KeyboardInterrupt, SystemError) as error:
            # Ctrl-C inside one of TensorFlow's C functions may come out as a `SystemError`.
            if not _comes_from_ctrl_c(error):
                raise
            message, status = "Interrupted. Run the same command to go on.", 128 + signal.SIGINT
        except (ImportError, OSError, ValueError) as error:
            message, status = str(error), 1
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                place = getattr(options, "out", "the folder for temporary files, TMPDIR")
                message = (
                    f"{error.strerror}. The disk of {place} is full, or at a limit. Make room, "
                    "and run the same command to go on."
                )
        else:
            return 0
        say(message)
        return status

    return guarded


def _comes_from_ctrl_c(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
