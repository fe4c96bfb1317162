"""Classifies files as one cloud, in three rounds of jobs.

1. Each file is unpacked into a spill.
2. A sample of their points decides the tiles, which ignore the files' borders. Each tile reads its
   points from the spills, and stores their classes.
3. As soon as a file's tiles are done, its classes are collected and handed on.

A tile takes the files in the order of their names, so the result does not depend on the tiles.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from tf_sparse_ops.io.files import replacing
from tf_sparse_ops.models.segmenter import Segmenter
from tf_sparse_ops.ops.plumbing.buffer_pool import limit_buffer_pool
from tf_sparse_ops.survey.jobs import Job, Runner, run_here
from tf_sparse_ops.survey.spill import Columns, Spill, joined_records, spill_file
from tf_sparse_ops.tiles.plan import Box, cut_to_count, plan_tiles
from tf_sparse_ops.tiles.predict import TileScorer, with_rounding

TILE_POINTS = 2_500_000
_POOL_BYTES = (
    512 << 20
)  # Tiles differ in size, so a larger pool would mostly hold the wrong buffers.
_SAMPLES_IN_A_TILE = 2000  # So many estimate its count within a few percent.


class Settings(NamedTuple):
    tile_points: int = TILE_POINTS  # With the halo.
    separate: bool = False  # Each file is a cloud of its own.
    runner: Runner = run_here


class LoadedModel:
    def __init__(self, path: Path) -> None:
        self.model = keras.saving.load_model(path, compile=False)
        if not isinstance(self.model, Segmenter):
            raise ValueError(
                f"{path} holds a {type(self.model).__name__}, which does not say what its classes "
                "and features are. Use a model from `tso train`, or `tso.predict_tiled` in Python."
            )
        classes = self.model.classes
        self.classes = np.array(classes, np.uint8 if max(classes) < 256 else np.int32)
        no_points = np.zeros(0, Columns(self.model.field_names).record_type())
        self.scorer = TileScorer(self.model, [no_points["points"], no_points["features"]])
        self.halo = with_rounding(self.scorer.traced.reach())


# A worker keeps the model between its jobs. Each run has its own copy of the file.
load_model = functools.lru_cache(1)(LoadedModel)


def is_sweep(source: Path) -> bool:
    """A sweep's positions count from its sensor, so it never adjoins another file."""
    return source.suffix.lower() == ".bin"


def classify(
    model_path: Path,
    sources: Sequence[Path],
    columns: Columns,
    receivers: Mapping[Path, Callable[[Spill, np.ndarray], Any]],
    work: Path,
    settings: Settings,
) -> Iterator[tuple[Path, Any]]:
    """Yields each file of `receivers`, with what its receiver made of its spill and its classes.

    The other `sources` only give context. A point that is not finite gets class 0.
    """
    halo = load_model(model_path).halo
    step = max(settings.tile_points // _SAMPLES_IN_A_TILE, 1)
    is_alone = {source: settings.separate or is_sweep(source) for source in sources}
    needed = [source for source in sources if source in receivers or not is_alone[source]]
    reads = [Job(spill_file, (s, columns, work / f"{i}.spill", step)) for i, s in enumerate(needed)]
    read = [result for _, result in sorted(_with_progress(settings.runner, reads, "file"))]

    clouds = [[pair] for pair in read if is_alone[pair[0].source]]
    clouds.append([pair for pair in read if not is_alone[pair[0].source]])
    jobs: list[Job] = []
    finishing: dict[int, Path] = {}
    for cloud in filter(None, clouds):
        spills, samples = zip(*cloud, strict=True)
        cutter = cut_to_count(settings.tile_points / step, halo)
        cores = [tile.core for tile in plan_tiles(np.concatenate(samples), halo, cutter)]
        places: dict[int, int] = {}  # Of each tile's job, by the tile's number.
        for spill in (spill for spill in spills if spill.source in receivers):
            tiles = [number for number, core in enumerate(cores) if len(spill.blocks_in(core))]
            for number in (number for number in tiles if number not in places):
                places[number], region = len(jobs), cores[number].grown(halo)
                near = [other for other in spills if len(other.blocks_in(region))]
                jobs.append(Job(_classify_tile, (model_path, near, cores[number], halo, number)))
            finishing[len(jobs)] = spill.source
            after = [places[number] for number in tiles]
            jobs.append(Job(_finish_file, (spill, tiles, receivers[spill.source]), after))
    for place, result in _with_progress(settings.runner, jobs, "step"):
        if place in finishing:
            yield finishing[place], result


def _with_progress(runner: Runner, jobs: Sequence[Job], unit: str) -> Iterator[tuple[int, Any]]:
    progress = keras.utils.Progbar(len(jobs), unit_name=unit)
    for finished in runner(jobs):
        progress.add(1)
        yield finished


def _classes_path(spill: Spill, tile: int) -> Path:
    return spill.path.with_suffix(f".{tile}.npz")


def _classify_tile(
    model_path: Path, spills: Sequence[Spill], core: Box, halo: np.ndarray, tile: int
) -> None:
    loaded = load_model(model_path)
    limit_buffer_pool(_POOL_BYTES)
    rows, parts = zip(*(spill.within(core.grown(halo)) for spill in spills), strict=True)
    records = joined_records(parts)
    del parts
    scores = loaded.scorer([records["points"], records["features"]])
    ends = np.cumsum([len(own) for own in rows])[:-1]
    classes = np.split(loaded.classes[scores.argmax(1)], ends)
    are_own = np.split(core.holds(records["points"]), ends)
    for spill, numbers, found, is_own in zip(spills, rows, classes, are_own, strict=True):
        with replacing(_classes_path(spill, tile)) as path:
            np.savez(path, rows=numbers[is_own], classes=found[is_own])


def _finish_file(spill: Spill, tiles: Sequence[int], receiver: Callable[..., Any]) -> Any:
    classes = np.zeros(spill.size, np.uint8)
    for tile in tiles:
        with np.load(_classes_path(spill, tile)) as stored:
            found = stored["classes"]
            classes = classes.astype(found.dtype, copy=False)
            classes[stored["rows"]] = found
    return receiver(spill, classes)
