"""Classifies files as one cloud, in three rounds of jobs.

1. Each file is unpacked into a spill.
2. A sample of their points decides the tiles, which ignore the files' borders. Each tile reads its
   points from the spills, and stores their classes.
3. As soon as a file's tiles are done, its classes are collected and handed on.

A tile takes the files in the order of their names, so the result does not depend on the tiles.
"""

import functools
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from tf_sparse_ops._deploy.tiles.plan import Box, cut_to_count, plan_tiles
from tf_sparse_ops._ops.plumbing.buffer_pool import limit_buffer_pool
from tf_sparse_ops._survey import clouds, moments
from tf_sparse_ops._survey.fields import Fields, Renames, renamed
from tf_sparse_ops._survey.folders import new_folder_in
from tf_sparse_ops._survey.jobs import Halfway, Job, Runner, run_here
from tf_sparse_ops._survey.models import LoadedModel, load_model
from tf_sparse_ops._survey.scorer import read_tile
from tf_sparse_ops._survey.sources import Source, require_none
from tf_sparse_ops._survey.spill import Spill, Unpacked, spill_file
from tf_sparse_ops.io.files import replacing
from tf_sparse_ops.models.segmenter import Segmenter

TILE_POINTS = 2_500_000
# Tiles differ in size, so a larger pool would mostly hold the wrong buffers.
_POOL_BYTES = 512 << 20
_MOST_OF_FREE_DISK = 0.1  # For bytes that only save time.
_DENSEST = 1e-4  # A spacing, in voxels. No scanner comes near it, and degrees lie beyond it.
_SAMPLES_IN_A_TILE = 2000  # So many estimate its count within a few percent.


class Settings(NamedTuple):
    tile_points: int = TILE_POINTS  # With the halo.
    separate: bool = False  # Each file is a cloud of its own.
    together: bool = False  # Files that cover each other are scans of one place.
    runner: Runner = run_here

    @property
    def sample_step(self) -> int:
        return max(self.tile_points // _SAMPLES_IN_A_TILE, 1)


class Question(NamedTuple):
    """What is asked of a model."""

    renames: Renames = ()  # Of its classes.
    has_confidence: bool = False


class Answer(NamedTuple):
    """For each point of a file. One that the model did not decide has a confidence of 0."""

    classes: np.ndarray
    confidence: np.ndarray | None


Receiver = Callable[[Spill, Answer], Any]


def unpack(
    sources: Sequence[Source],
    fields: Fields,
    work: Path,
    settings: Settings,
    *,
    for_copies: bool = False,
) -> dict[Path, Unpacked]:
    """Reports every file whose points cannot be read."""
    folder = new_folder_in(work)
    room = _MOST_OF_FREE_DISK * shutil.disk_usage(folder).free if for_copies else 0
    totals = np.cumsum([source.decompressed_size for source in sources])
    step = settings.sample_step
    jobs = [
        Job(
            _spill_or_fail,
            (source, fields, folder / f"{number}.spill", step, bool(totals[number] < room)),
        )
        for number, source in enumerate(sources)
    ]
    results = [result for _, result in sorted(_with_progress(settings.runner, jobs, "file"))]
    require_none([change for source in sources for change in source.changes()])
    require_none([result for result in results if isinstance(result, str)])
    return {file.spill.source.path: file for file in results}


def _spill_or_fail(*arguments: Any) -> Unpacked | str:
    try:
        return spill_file(*arguments)
    except ValueError as error:
        return str(error)


def checked_clouds(
    model: Segmenter,
    groups: Sequence[Sequence[Path]],
    files: Mapping[Path, Unpacked],
    settings: Settings,
) -> list[list[Unpacked]]:
    """The unpacked files of each group. Refuses what only their points could show."""
    found = [[files[path] for path in group if path in files] for group in groups]
    problems: list[str] = []
    for cloud in found:
        problems += [] if settings.together else clouds.overlaps_in(cloud)
        for spill in (file.spill for file in cloud):
            problems += moments.problems_for(model, spill.source.path, spill.moments)
            if spill.source.size > 100 and spill.spacing() < _DENSEST * np.max(model.voxel_size):
                problems.append(
                    f"The points of {spill.source.path} lie {spill.spacing():.2g} apart, and the "
                    f"model's voxels are {model.voxel_size} wide. If they are in degrees, "
                    "reproject them, to UTM for example."
                )
    require_none(problems)
    return [cloud for cloud in found if cloud]


def classify(
    loaded: LoadedModel,
    question: Question,
    unpacked: Sequence[Sequence[Unpacked]],
    receivers: Mapping[Path, Receiver],
    settings: Settings,
) -> Iterator[tuple[Path, Any]]:
    """Yields each file of `receivers`, with what its receiver made of its spill and its answer.

    The other files of its cloud only give context. A point that is not finite gets class 0.
    """
    halo = loaded.halo
    jobs: list[Job] = []
    finishing: dict[int, Path] = {}
    for cloud in unpacked:
        spills = [file.spill for file in cloud]
        cutter = cut_to_count(settings.tile_points / settings.sample_step, halo)
        sample = np.concatenate([file.sample for file in cloud])
        cores = [tile.core for tile in plan_tiles(sample, halo, cutter)]
        places: dict[int, int] = {}  # Of each tile's job, by the tile's number.
        for spill in (spill for spill in spills if spill.source.path in receivers):
            tiles = [number for number, core in enumerate(cores) if len(spill.blocks_in(core))]
            for number in (number for number in tiles if number not in places):
                places[number], region = len(jobs), cores[number].grown(halo)
                near = [other for other in spills if len(other.blocks_in(region))]
                tile = near, cores[number], region, number
                jobs.append(Job(_classify_tile, (loaded.path, question, *tile)))
            finishing[len(jobs)] = spill.source.path
            arguments = spill, tiles, question, receivers[spill.source.path]
            jobs.append(Job(_finish_file, arguments, [places[number] for number in tiles]))
    for place, result in _with_progress(settings.runner, jobs, "step"):
        if place in finishing:
            yield finishing[place], result


def progress_bar(total: int, unit: str) -> keras.utils.Progbar:
    """In a log file, each update is a line, so there are fewer."""
    return keras.utils.Progbar(total, interval=0.2 if sys.stdout.isatty() else 5.0, unit_name=unit)


def _with_progress(runner: Runner, jobs: Sequence[Job], unit: str) -> Iterator[tuple[int, Any]]:
    progress = progress_bar(len(jobs), unit)
    for finished in runner(jobs):
        progress.add(1)
        yield finished


def _answer_path(spill: Spill, tile: int) -> Path:
    return spill.path.with_suffix(f".{tile}.npz")


def _classify_tile(
    model_path: Path, question: Question, spills: Sequence[Spill], core: Box, region: Box, tile: int
) -> Halfway:
    loaded = load_model(model_path)
    limit_buffer_pool(_POOL_BYTES)
    tile_points, own_rows = read_tile(spills, core, region)
    codes = _compact(renamed(np.array(loaded.model.classes), question.renames))

    def store(scores: np.ndarray) -> None:
        ends = np.cumsum([len(numbers) for numbers in own_rows])[:-1]
        for spill, numbers, own in zip(spills, own_rows, np.split(scores, ends), strict=True):
            with replacing(_answer_path(spill, tile)) as path:
                np.savez(path, rows=numbers, **_answer(own, codes, question))

    return Halfway(functools.partial(loaded.scorer, tile_points), store)


def _compact(classes: np.ndarray) -> np.ndarray:
    return classes.astype(np.uint8 if classes.max(initial=0) < 256 else np.int32)


def _answer(scores: np.ndarray, codes: np.ndarray, question: Question) -> dict[str, Any]:
    """Classes that were renamed into one share their probability."""
    if not np.isfinite(scores).all():
        raise ValueError(
            "The model gives scores that are not finite. Its training has diverged, or a feature "
            "has a huge value."
        )
    classes = codes[scores.argmax(1)]
    if not question.has_confidence:
        return {"classes": classes}
    odds = np.exp(scores.astype(np.float32) - scores.max(1, keepdims=True))
    winning = np.where(codes == classes[:, None], odds, 0)
    return {"classes": classes, "confidence": winning.sum(1) / odds.sum(1)}


def _finish_file(spill: Spill, tiles: Sequence[int], question: Question, receiver: Receiver) -> Any:
    classes = np.zeros(spill.source.size, np.uint8)
    confidence = np.zeros(len(classes), np.float32) if question.has_confidence else None

    def enter(rows: np.ndarray, found: np.ndarray, sureness: Any) -> None:
        nonlocal classes
        classes = classes.astype(np.promote_types(classes.dtype, found.dtype), copy=False)
        classes[rows] = found
        if confidence is not None:
            confidence[rows] = sureness

    for tile in tiles:
        with np.load(_answer_path(spill, tile)) as stored:
            enter(stored["rows"], stored["classes"], stored.get("confidence"))
    for kept in spill.kept_chunks():
        enter(kept["row"], _compact(kept["class"]), 0)
    return receiver(spill, Answer(classes, confidence))
