"""`tso train`."""

import argparse
from pathlib import Path

from tf_sparse_ops.command.arguments import add_tile_arguments, positive_int, with_plain_errors
from tf_sparse_ops.layers.points.voxelize import checked_voxel_size
from tf_sparse_ops.survey.classify import Settings
from tf_sparse_ops.survey.folders import list_files
from tf_sparse_ops.survey.train import STEPS, Recipe, train_files

SUMMARY = "Train a model on classified point clouds. After Ctrl-C, the same command goes on."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILES", help="classified files, or folders of them")
    add("--out", required=True, type=Path, metavar="MODEL", help="the .keras file to write")
    add("--test", nargs="+", type=Path, default=[], metavar="FILES", help="files to score it on")
    add("--label", type=str.lower, metavar="FIELD", help="the field that holds the classes")
    add(
        "--features",
        nargs="*",
        type=str.lower,
        metavar="FIELD",
        help="default: the intensity, returns and colour that every file has",
    )
    add("--ignore", nargs="+", type=int, default=[], metavar="CLASS", help="count as unlabelled")
    add(
        "--voxel-size",
        nargs="+",
        type=float,
        metavar="SIZE",
        help="one number, or x y z (default: from the density)",
    )
    add("--steps", type=positive_int, default=STEPS, help=f"default: {STEPS}")
    add("--seed", type=int, default=0)
    add_tile_arguments(parser)


@with_plain_errors
def run(options: argparse.Namespace) -> None:
    size = options.voxel_size
    if size is not None:
        if len(size) not in (1, 3):
            raise ValueError(f"--voxel-size takes one number or three, but got {size}.")
        size = checked_voxel_size(size[0] if len(size) == 1 else size)
    recipe = Recipe(
        options.label, options.features, options.ignore, size, options.steps, options.seed
    )
    settings = Settings(options.tile_points, options.separate)
    train_files(list_files(options.files), list_files(options.test), options.out, recipe, settings)
