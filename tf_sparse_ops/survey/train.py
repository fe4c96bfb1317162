"""From classified files to a saved model, its scores and a picture."""

import importlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from tf_sparse_ops.io.files import FORMATS, replacing
from tf_sparse_ops.models.segmenter import Segmenter
from tf_sparse_ops.survey import report
from tf_sparse_ops.survey.census import Census, choose_columns, take_census, voxel_size_for
from tf_sparse_ops.survey.classify import Settings, classify
from tf_sparse_ops.survey.crops import Crops
from tf_sparse_ops.survey.fit import Checkpoint, fit
from tf_sparse_ops.survey.folders import work_folder
from tf_sparse_ops.survey.spill import Columns, Spill, spill_file

STEPS = 1500
_CROPS_FOR_DENSITY = 12
_NO_SAMPLE = 1 << 30


class Recipe(NamedTuple):
    """`None` leaves a choice to the files."""

    label: str | None = None
    features: Sequence[str] | None = None
    ignored: Sequence[int] = ()
    voxel_size: Sequence[float] | None = None
    steps: int = STEPS
    seed: int = 0


def train_files(
    sources: Sequence[Path], tests: Sequence[Path], out: Path, recipe: Recipe, settings: Settings
) -> None:
    if out.suffix != ".keras" or out.is_dir():
        raise ValueError(f"--out must be a file whose name ends in .keras, but is {out}.")
    importlib.import_module("matplotlib")  # It would otherwise be missed only after the training.
    columns = choose_columns(sources, recipe.label, recipe.features, recipe.ignored)
    is_las = columns.label == "classification" and FORMATS[sources[0].suffix.lower()] == "las"
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
    checkpoint = Checkpoint(out.with_suffix(".checkpoint.npz"), repr((recipe, stamps)))

    with work_folder(out.parent) as work:
        spills = _spilled(sources, columns, work)
        census = take_census(spills)
        if not census.deviations.all():  # A file may have a field that nothing has filled.
            varied = [
                name for name, d in zip(columns.features, census.deviations, strict=True) if d
            ]
            columns = columns._replace(features=varied)
            spills = _spilled(sources, columns, work)
            census = take_census(spills)
        for test in tests:
            columns.require_in(test)

        crops = Crops(spills, census, recipe.seed)
        model = _new_model(columns, census, crops, recipe)
        _describe(model, census, is_las)
        fit(model, crops, list(census.counts.values()), recipe.steps, checkpoint)
        model.save(work / out.name)
        with replacing(out) as unfinished:
            shutil.copyfile(work / out.name, unfinished)
        print(f"Saved {out}.")

        shown = tests or sources[:1]
        receivers = dict.fromkeys(shown, report.compare)
        comparisons = dict(classify(work / out.name, shown, columns, receivers, work, settings))
    if tests:
        report.print_scores(list(comparisons.values()), is_las)
    report.draw(comparisons, is_las, out.with_suffix(".png"))
    print(f"Drew {out.with_suffix('.png')}" + ("." if tests else ", of a training file."))
    checkpoint.path.unlink()


def _spilled(sources: Sequence[Path], columns: Columns, work: Path) -> list[Spill]:
    return [
        spill_file(source, columns, work / f"training-{number}.spill", _NO_SAMPLE)[0]
        for number, source in enumerate(sources)
    ]


def _new_model(columns: Columns, census: Census, crops: Crops, recipe: Recipe) -> Segmenter:
    rng = np.random.default_rng(0)
    voxel_size = recipe.voxel_size or voxel_size_for(
        [crops.draw(rng)["points"] for _ in range(_CROPS_FOR_DENSITY)]
    )
    fields = list(zip(columns.features, census.means, census.deviations, strict=True))
    # Crops differ a lot, so batch norm's statistics average over the last twentieth of the steps.
    momentum = max(0.5, 1 - 20 / recipe.steps)
    keras.utils.set_random_seed(recipe.seed)
    model = Segmenter(list(census.counts), voxel_size, fields, momentum=momentum)
    model.build([(None, None, 3), (None, None, len(fields))])
    return model


def _describe(model: Segmenter, census: Census, is_las: bool) -> None:
    total = sum(census.counts.values())
    shares = [f"{report.class_name(c, is_las)} ({n / total:.1%})" for c, n in census.counts.items()]
    print(f"Classes of {total:,} points: {', '.join(shares)}")
    print(f"Features: {', '.join(model.field_names) or 'none'}")
    print(f"Voxel size: {model.voxel_size}")
