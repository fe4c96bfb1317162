"""`tso predict`."""

import argparse
import contextlib
from pathlib import Path

from tf_sparse_ops.command.arguments import add_tile_arguments, with_plain_errors
from tf_sparse_ops.survey.classify import Settings
from tf_sparse_ops.survey.folders import list_files
from tf_sparse_ops.survey.jobs import cluster_runner, run_here
from tf_sparse_ops.survey.predict import predict_files

SUMMARY = "Write classified copies of point clouds. Files that adjoin are seen as one cloud."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a .keras file from `tso train`")
    add("files", nargs="+", type=Path, metavar="FILES", help="files, or folders of them")
    add("--out", required=True, type=Path, metavar="FOLDER", help="files already there are skipped")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers see the same paths")
    add_tile_arguments(parser)


@with_plain_errors
def run(options: argparse.Namespace) -> None:
    sources, address = list_files(options.files), options.scheduler
    with cluster_runner(address) if address else contextlib.nullcontext(run_here) as runner:
        settings = Settings(options.tile_points, options.separate, runner)
        predict_files(options.model, sources, options.out, settings)
