"""`tso train`."""

import argparse
from pathlib import Path

from tf_sparse_ops._command import arguments
from tf_sparse_ops._survey.folders import list_files
from tf_sparse_ops._survey.train import STEPS, Recipe, train_files
from tf_sparse_ops.layers.points.voxelize import checked_voxel_size

SUMMARY = "Train a model on classified point clouds. After Ctrl-C, the same command goes on."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILES", help="classified files, or folders of them")
    add("--out", required=True, type=Path, metavar="MODEL", help="the .keras file to write")
    arguments.add_list(parser, "--test", type=Path, metavar="FILES", help="files to score it on")
    add("--from", dest="base", type=Path, metavar="MODEL", help="start from this model's weights")
    arguments.add_label_arguments(parser)
    add(
        "--features",
        nargs="*",
        action="extend",
        type=str.lower,
        metavar="FIELD",
        help="default: the intensity, returns and colour that every file has",
    )
    add(
        "--voxel-size",
        nargs="+",
        type=float,
        metavar="SIZE",
        help="in metres: one number, or x y z (default: from the density)",
    )
    add("--steps", type=arguments.positive_int, default=STEPS, help=f"default: {STEPS}")
    add("--seed", type=int, default=0)
    arguments.add_file_arguments(parser, "rename the files' classes as they are read")


@arguments.with_plain_errors
def run(options: argparse.Namespace) -> None:
    size = options.voxel_size
    if size is not None:
        if len(size) not in (1, 3):
            raise ValueError(f"--voxel-size takes one number or three, but got {size}.")
        size = checked_voxel_size(size[0] if len(size) == 1 else size)
    recipe = Recipe(
        stated=arguments.stated_in(options),
        base=options.base,
        label=options.label,
        features=options.features,
        without=options.without,
        renames=arguments.renames_in(options),
        ignored=options.ignore,
        voxel_size=size,
        steps=options.steps,
        seed=options.seed,
    )
    files, tests = list_files(options.files), list_files(options.test)
    train_files(files, tests, options.out, recipe, arguments.settings_in(options))
