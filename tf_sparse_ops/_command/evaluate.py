"""`tso evaluate`."""

import argparse
from pathlib import Path

from tf_sparse_ops._command import arguments
from tf_sparse_ops._survey.evaluate import Request, evaluate_files
from tf_sparse_ops._survey.folders import list_files

SUMMARY = "Score a model on classified point clouds: by class, by pair of classes and by file."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a .keras file from `tso train`")
    add("files", nargs="+", type=Path, metavar="FILES", help="classified files, or folders of them")
    add("--json", type=Path, metavar="FILE", help="write the scores there too")
    add("--picture", type=Path, metavar="FILE", help="draw the first four files there, as a .png")
    arguments.add_label_arguments(parser)
    arguments.add_file_arguments(parser, "rename the files' classes, and the model's")


@arguments.with_plain_errors
def run(options: argparse.Namespace) -> None:
    request = Request(
        stated=arguments.stated_in(options),
        without=options.without,
        label=options.label,
        renames=arguments.renames_in(options),
        ignored=options.ignore,
        json_path=options.json,
        picture_path=options.picture,
    )
    files = list_files(options.files)
    evaluate_files(options.model, files, request, arguments.settings_in(options))
