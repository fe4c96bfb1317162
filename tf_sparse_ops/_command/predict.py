"""`tso predict`."""

import argparse
import contextlib
import re
from pathlib import Path

from tf_sparse_ops._command import arguments
from tf_sparse_ops._survey.folders import list_files
from tf_sparse_ops._survey.jobs import cluster_runner, run_here
from tf_sparse_ops._survey.outputs import Outputs
from tf_sparse_ops._survey.predict import Request, predict_files
from tf_sparse_ops._survey.spellings import CLASSES, spellings_of

SUMMARY = "Write classified copies of point clouds. Files that adjoin are seen as one cloud."


def _field_name(text: str) -> str:
    """One that every format can hold."""
    name = text.lower()
    if not re.fullmatch("[a-z][a-z0-9_]{0,31}", name) or spellings_of(name, ("points", *"xyz")):
        raise argparse.ArgumentTypeError(
            f"must be up to 32 letters, digits and _, and not name a position, but is {text!r}"
        )
    return name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a .keras file from `tso train`")
    add("files", nargs="+", type=Path, metavar="FILES", help="files, or folders of them")
    add("--out", required=True, type=Path, metavar="FOLDER", help="where the copies go")
    arguments.add_list(
        parser, "--keep", type=int, metavar="CLASS", help="points keep these, as noise does"
    )
    add(
        "--field",
        type=_field_name,
        default=CLASSES,
        metavar="NAME",
        help="write the result to this field, beside the old classes",
    )
    add(
        "--confidence",
        nargs="?",
        type=_field_name,
        const="confidence",
        metavar="NAME",
        help="add the winning class's probability, as the field `confidence` or NAME",
    )
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers see the same paths")
    arguments.add_file_arguments(parser, "rename the model's classes as they are written")


@arguments.with_plain_errors
def run(options: argparse.Namespace) -> None:
    if options.confidence and spellings_of(options.confidence, [options.field, CLASSES]):
        raise ValueError(f"--confidence needs a field of its own, and not `{options.confidence}`.")
    request = Request(
        outputs=Outputs(options.out.absolute(), options.field, options.confidence),
        stated=arguments.stated_in(options),
        without=sorted(set(options.without)),
        renames=arguments.renames_in(options),
        kept=sorted(set(options.keep)),
    )
    files, address = list_files(options.files), options.scheduler
    with cluster_runner(address) if address else contextlib.nullcontext(run_here) as runner:
        settings = arguments.settings_in(options)._replace(runner=runner)
        predict_files(options.model, files, request, settings)
