"""Scores a model on classified files."""

import functools
import importlib
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tf_sparse_ops._survey import picture
from tf_sparse_ops._survey.classify import (
    Answer,
    Question,
    Settings,
    checked_clouds,
    classify,
    unpack,
)
from tf_sparse_ops._survey.clouds import group_files
from tf_sparse_ops._survey.fields import Renames
from tf_sparse_ops._survey.models import LoadedModel, fields_for, load_own_copy
from tf_sparse_ops._survey.scores import Pairs, Report, count_pairs, short_names
from tf_sparse_ops._survey.sources import Stated, inspect_files, print_units, require_none
from tf_sparse_ops._survey.spellings import LABELS
from tf_sparse_ops._survey.spill import Spill, Unpacked
from tf_sparse_ops.io.files import FORMATS, replacing


class Request(NamedTuple):
    stated: Stated = Stated()
    without: Sequence[str] = ()
    label: str | None = None
    renames: Renames = ()
    ignored: Sequence[int] = ()
    json_path: Path | None = None
    picture_path: Path | None = None


def evaluate_files(
    model: Path, paths: Sequence[Path], request: Request, settings: Settings
) -> None:
    with tempfile.TemporaryDirectory(prefix="tso-") as folder:
        work = Path(folder)
        loaded = load_own_copy(model, work)
        in_metres = loaded.model.in_metres
        fields = fields_for(loaded.model, request.without)._replace(
            labels=[request.label] if request.label else LABELS,
            renames=request.renames,
            ignored=request.ignored,
        )
        sources, problems = inspect_files(
            paths, request.stated, in_metres, lambda source, _: fields.problems_in(source)
        )
        require_none([*problems, *_problems_with_results(request, [model, *paths])])
        print_units(sources, request.stated, in_metres)
        names = sorted({str(fields.label_in(source)) for source in sources})
        print(f"The true classes are in: {', '.join(names)}")
        groups = group_files(sources, separate=settings.separate, in_metres=in_metres)
        files = unpack(sources, fields, work, settings)
        clouds = checked_clouds(loaded.model, groups, files, settings)
        question = Question(_renames_for_the_model(request.renames))
        report, views = compare(loaded, question, clouds, settings)
    if report.total.accuracy is None:
        raise ValueError(
            "The files have no labelled point. In LAS, classes 0 and 12 are no labels."
        )
    is_las = all(map(fields.has_las_classes, sources))
    report.print(is_las)
    if request.json_path is not None:
        with replacing(request.json_path) as unfinished:
            unfinished.write_text(json.dumps(report.as_json(), indent=2) + "\n")
    if request.picture_path is not None:
        picture.draw(views, is_las, request.picture_path)


def _problems_with_results(request: Request, inputs: Sequence[Path]) -> list[str]:
    problems, taken = [], {path.resolve() for path in inputs}
    for path in filter(None, (request.json_path, request.picture_path)):
        if path.resolve() in taken:
            problems.append(f"{path} is an input or another result, and is never overwritten.")
        elif path.suffix.lower() in (*FORMATS, ".keras"):
            problems.append(f"{path} is named like a cloud or a model, and is not written.")
        elif path.is_dir() or not path.resolve().parent.is_dir():
            problems.append(f"{path} must name a file in a folder that exists.")
        taken.add(path.resolve())
    if request.picture_path is not None:
        importlib.import_module("matplotlib")
        if request.picture_path.suffix.lower() != ".png":
            problems.append(f"--picture must end in .png, but is {request.picture_path}.")
    return problems


def _renames_for_the_model(renames: Renames) -> Renames:
    """With 1=2 and 2=5, the files' 2 and the model's 2 are two classes. Only the first changes."""
    olds = {old for old, new in renames if old != new}
    if any(new in olds for _, new in renames):
        print("--map gives some numbers a new meaning, so it renames only the files' classes.")
        return ()
    return renames


def compare(
    loaded: LoadedModel,
    question: Question,
    clouds: Sequence[Sequence[Unpacked]],
    settings: Settings,
) -> tuple[Report, dict[str, picture.View]]:
    """The scores of all the files, and views of the first few."""
    paths = sorted(file.spill.source.path for cloud in clouds for file in cloud)
    drawn = paths[: picture.MOST_FILES]
    receivers = {path: functools.partial(_compare_file, path in drawn) for path in paths}
    results = dict(classify(loaded, question, clouds, receivers, settings))
    names = short_names(paths)
    report = Report({path: results[path][0] for path in paths})
    return report, {names[path]: results[path][1] for path in drawn}


def _compare_file(
    is_drawn: bool, spill: Spill, answer: Answer
) -> tuple[Pairs, picture.View | None]:
    view = picture.view_of(spill, answer.classes) if is_drawn else None
    return count_pairs(spill, answer.classes), view
