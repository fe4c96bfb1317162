"""From classified files to a saved model, its scores and a picture."""

import filecmp
import importlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from tf_sparse_ops._survey import moments, picture, spellings
from tf_sparse_ops._survey.census import Census, take_census, voxel_size_for
from tf_sparse_ops._survey.classify import Question, Settings, checked_clouds, unpack
from tf_sparse_ops._survey.clouds import group_files
from tf_sparse_ops._survey.crops import Crops
from tf_sparse_ops._survey.evaluate import compare
from tf_sparse_ops._survey.fields import Fields, Renames
from tf_sparse_ops._survey.fit import FINE_TUNING_RATE, LEARNING_RATE, Checkpoint, fit
from tf_sparse_ops._survey.folders import work_folder
from tf_sparse_ops._survey.ledger import digest_of_file
from tf_sparse_ops._survey.models import fields_for, load_model, load_own_copy
from tf_sparse_ops._survey.scores import class_name
from tf_sparse_ops._survey.sources import Source, Stated, inspect_files, print_units, require_none
from tf_sparse_ops._survey.spill import Spill, Unpacked
from tf_sparse_ops._survey.starting_models import model_from, new_model
from tf_sparse_ops.io.files import replacing
from tf_sparse_ops.layers.grids.int8_weights import has_int8_layers
from tf_sparse_ops.models.segmenter import Segmenter

STEPS = 1500
_CROPS_FOR_DENSITY = 12


class Recipe(NamedTuple):
    """`None` leaves a choice to the files, or to the model to start from."""

    stated: Stated = Stated()
    base: Path | None = None
    label: str | None = None
    features: Sequence[str] | None = None
    without: Sequence[str] = ()
    renames: Renames = ()
    ignored: Sequence[int] = ()
    voxel_size: Sequence[float] | float | None = None
    steps: int = STEPS
    seed: int = 0


def train_files(
    paths: Sequence[Path], test_paths: Sequence[Path], out: Path, recipe: Recipe, settings: Settings
) -> None:
    if out.suffix != ".keras" or out.is_dir():
        raise ValueError(f"--out must be a file whose name ends in .keras, but is {out}.")
    importlib.import_module("matplotlib")  # It would otherwise be missed only after the training.
    with work_folder(out.parent) as work:
        base = None if recipe.base is None else _load_base(recipe.base, recipe, work)
        checkpoint = _checkpoint_for(paths, out, recipe)
        sources, tests, fields = _checked_sources(paths, test_paths, recipe, base, checkpoint)
        is_las = all(map(fields.has_las_classes, sources))

        files, census = _unpack_and_count(sources, fields, work, settings)
        if base is None and not census.moments.deviations.all():  # Nothing has filled some field.
            varied = np.compress(census.moments.deviations > 0, fields.features).tolist()
            fields = fields._replace(features=varied)
            shutil.rmtree(files[0].spill.path.parent)
            files, census = _unpack_and_count(sources, fields, work, settings)
        require_none([problem for test in tests for problem in fields.problems_in(test)])
        spills = [file.spill for file in files]
        crops = Crops(spills, census, recipe.seed)
        model = _starting_model(base, fields, census, crops, recipe)
        if base is not None:
            require_none(list(moments.problems_for(model, paths[0].parent, census.moments)))
        shown = _unpack_tests(tests, model, fields, spills, work, settings) or [files[:1]]

        _describe(model, census, sorted({str(fields.label_in(s)) for s in sources}), is_las)
        rate = LEARNING_RATE if base is None else FINE_TUNING_RATE
        fit(model, crops, list(census.counts.values()), recipe.steps, rate, checkpoint)
        saved = work / "trained.keras"
        model.save(saved)
        with replacing(out) as unfinished:
            shutil.copyfile(saved, unfinished)
        print(f"Saved {out}.")
        report, views = compare(load_model(saved), Question(), shown, settings)
    if tests:
        report.print(is_las)
    picture_path = picture.free_path(out.with_suffix(".png"))
    picture.draw(views, is_las, picture_path)
    print(f"Drew {picture_path}" + ("." if tests else ", of a training file."))
    checkpoint.path.unlink()


def _load_base(path: Path, recipe: Recipe, work: Path) -> Segmenter:
    base = load_own_copy(path, work).model
    if has_int8_layers(base):
        raise ValueError(f"{path} is quantized, and cannot be trained. Start from its original.")
    if recipe.features is not None or recipe.voxel_size is not None:
        raise ValueError(
            f"With --from, the features and the voxel size are the model's: {base.field_names} "
            f"and {base.voxel_size}. Leave out --features and --voxel-size."
        )
    return base


def _checkpoint_for(paths: Sequence[Path], out: Path, recipe: Recipe) -> Checkpoint:
    present = filter(Path.exists, paths)  # The others are reported with all further problems.
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in present]
    base = recipe.base and digest_of_file(recipe.base)
    return Checkpoint(out.with_suffix(".checkpoint.npz"), repr((recipe, stamps, base)))


def _checked_sources(
    paths: Sequence[Path],
    test_paths: Sequence[Path],
    recipe: Recipe,
    base: Segmenter | None,
    checkpoint: Checkpoint,
) -> tuple[list[Source], list[Source], Fields]:
    in_metres = base is None or base.in_metres
    sources, problems = inspect_files(paths, recipe.stated, in_metres)
    tests, test_problems = inspect_files(test_paths, recipe.stated, in_metres)
    fields = _choose_fields(sources, recipe, base)
    problems += [*test_problems, *checkpoint.problems()]
    problems += [problem for source in sources for problem in fields.problems_in(source)]
    # A test file need not have a feature that turns out never to vary in the training files.
    of_tests = fields._replace(features=()) if base is None and not problems else fields
    problems += [problem for test in tests for problem in of_tests.problems_in(test)]
    trained_on = {path.resolve() for path in paths}
    problems += [
        _also_trained_on(path, path) for path in test_paths if path.resolve() in trained_on
    ]
    require_none(problems)
    print_units([*sources, *tests], recipe.stated, in_metres)
    return sources, tests, fields


def _choose_fields(sources: Sequence[Source], recipe: Recipe, base: Segmenter | None) -> Fields:
    """By default, the usual features that all the files have."""
    labels = [recipe.label] if recipe.label else spellings.LABELS
    used = {spellings.first_of(labels, source.fields) or "" for source in sources}
    if base is not None:
        fields = fields_for(base, recipe.without)
    else:
        names = recipe.features
        if names is None:
            names = [
                name
                for name in spellings.USUAL_FEATURES
                if all(spellings.values_of(name, source.fields) is not None for source in sources)
                and not spellings.spellings_of(name, used)
            ]
        wanted = [name for name in names if not spellings.spellings_of(name, recipe.without)]
        fields = Fields(list(dict.fromkeys(map(spellings.usual_name, wanted))))
    for name in fields.features:
        if spellings.spellings_of(name, used):
            raise ValueError(f"`{name}` is the label, and cannot also be a feature.")
    return fields._replace(labels=labels, renames=recipe.renames, ignored=recipe.ignored)


def _unpack_and_count(
    sources: Sequence[Source], fields: Fields, work: Path, settings: Settings
) -> tuple[list[Unpacked], Census]:
    files = list(unpack(sources, fields, work, settings).values())
    return files, take_census([file.spill for file in files])


def _unpack_tests(
    tests: Sequence[Source],
    model: Segmenter,
    fields: Fields,
    training: Sequence[Spill],
    work: Path,
    settings: Settings,
) -> list[list[Unpacked]]:
    """Before the training, so that what is wrong with them shows at once."""
    files = unpack(tests, fields, work, settings) if tests else {}
    require_none(list(_copies_among([file.spill for file in files.values()], training)))
    groups = group_files(tests, separate=settings.separate, in_metres=model.in_metres)
    return checked_clouds(model, groups, files, settings)


def _copies_among(tests: Sequence[Spill], training: Sequence[Spill]) -> Iterator[str]:
    for test in (test for test in tests if test.source.size):
        for spill in (spill for spill in training if spill.source.size == test.source.size):
            if filecmp.cmp(test.path, spill.path, shallow=False):
                yield _also_trained_on(test.source.path, spill.source.path)


def _also_trained_on(test: Path, training: Path) -> str:
    copy = "" if test == training else f", as {training}"
    return f"The --test file {test} is also trained on{copy}, so its score would mean nothing."


def _starting_model(
    base: Segmenter | None, fields: Fields, census: Census, crops: Crops, recipe: Recipe
) -> Segmenter:
    # Crops differ a lot, so batch norm's statistics average over the last twentieth of the steps.
    momentum = max(0.5, 1 - 20 / recipe.steps)
    keras.utils.set_random_seed(recipe.seed)
    if base is not None:
        return model_from(base, census, momentum)
    rng = np.random.default_rng(0)
    voxel_size = recipe.voxel_size or voxel_size_for(
        [crops.draw(rng)["points"] for _ in range(_CROPS_FOR_DENSITY)]
    )
    return new_model(fields.features, census, voxel_size, momentum)


def _describe(model: Segmenter, census: Census, labels: Sequence[str], is_las: bool) -> None:
    total = sum(census.counts.values())
    shares = [f"{class_name(code, is_las)} ({n / total:.1%})" for code, n in census.counts.items()]
    print(f"Label: {', '.join(labels)}")
    print(f"Classes of {total:,} points: {', '.join(shares)}")
    print(f"Features: {', '.join(model.field_names) or 'none'}")
    print(f"Voxel size: {model.voxel_size}" + (" m" if model.in_metres else ""))
