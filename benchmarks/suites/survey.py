"""The accuracy of `tso train`, and `tso predict` on 50 million points against an untiled cloud."""

import math
import statistics
import tempfile
from collections.abc import Iterator
from typing import Any

from benchmarks import workloads
from benchmarks.processes import Case
from benchmarks.tables import Row, Table, number
from benchmarks.timer import Timer

# Files along each side of a square. Each has 5 x 5 copies of a 50 m tile: 2.1 million points.
SIDES = {"untiled": 1, "tiled": 5}
# The files, and the options that bring their classes and the model's together.
OTHER_SURVEYS = {
    "AHN4": ("survey/elsewhere/ahn4.laz", "--map", "3=1", "4=1", "5=1"),
    "Nebraska": ("more_files/laspy/file_with_both_wkt_and_geotiff_vlrs.las",),
    "Autzen": ("more_files/pdal/autzen_trim.laz", "--map", "3=1", "4=1", "5=1", "6=1"),
}
CLASSES = {
    "1": "other",
    "2": "ground",
    "3": "low vegetation",
    "4": "middle vegetation",
    "5": "high vegetation",
    "6": "building",
}


def run(timer: Timer) -> Iterator[Table]:
    if not workloads.available_scans(1):
        return
    with tempfile.TemporaryDirectory() as folder:
        seconds, step = timer.result_in_new_process(Case("our_survey", "train", (folder,)))
        yield Table(
            "survey training",
            [{"`tso train`, s": number(seconds), "a step, ms": number(1e3 * step)}],
        )
        yield from _accuracies(timer, folder)
        yield Table("survey times", _times(timer, folder))


def _accuracies(timer: Timer, folder: str) -> Iterator[Table]:
    def scores(*arguments: str) -> dict[str, Any]:
        return timer.result(Case("our_survey", "scores", (folder, *arguments)))

    timer.result(Case("our_survey", "quantize", (folder,)))
    rows = []
    for model in ("float32", "int8"):
        by_code = scores(model, "survey/test")["iou"]
        ious = {name: by_code[code] for code, name in CLASSES.items()}
        ious["mean"] = statistics.mean(ious.values())
        rows.append({"model": model, **{name: number(iou) for name, iou in ious.items()}})
    yield Table("survey IoU", rows)

    flawed = timer.result(Case("our_survey", "scores_with_flaws", (folder,)))
    yield Table("survey flaws", [{"the test tile": k, **_summary(v)} for k, v in flawed.items()])
    rows = [
        {"survey": name, **_summary(scores("float32", *arguments))}
        for name, arguments in OTHER_SURVEYS.items()
    ]
    yield Table("other surveys", rows)


def _summary(scores: dict[str, Any]) -> Row:
    ious = {f"{CLASSES[code]} IoU": number(scores["iou"].get(code, math.nan)) for code in "26"}
    return {"accuracy": number(scores["accuracy"]), **ious}


def _times(timer: Timer, folder: str) -> list[Row]:
    for side in SIDES.values():
        timer.result(Case("our_survey", "prepare", (folder, side)))
    # The short run is timed on both sides of the long one.
    runs = [
        timer.result_in_new_process(Case("our_survey", "predict", (folder, SIDES[name])))
        for name in ("untiled", "untiled", "tiled", "untiled")
    ]
    tiled = runs.pop(2)
    untiled = sorted(runs)[1]
    return [
        {
            "run": name,
            "million points": number(millions),
            "s": number(seconds),
            "s a million": number(seconds / millions),
            "peak MB": number(megabytes),
        }
        for name, (seconds, millions, megabytes) in zip(SIDES, (untiled, tiled), strict=True)
    ]
