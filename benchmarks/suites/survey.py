"""The accuracy of `tso train`, and `tso predict` on 50 million points against an untiled cloud."""

import statistics
import tempfile

from benchmarks import workloads
from benchmarks.timer import Case, Timer, print_header, print_row

# Files along each side of a square. Each has 5 x 5 copies of a 50 m tile: 2.1 million points.
SIDES = {"untiled": 1, "tiled": 5}
# With the options that bring their classes and the model's together.
OTHER_SURVEYS = {
    "survey/elsewhere/ahn4.laz": ("--map", "3=1", "4=1", "5=1"),
    "more_files/laspy/file_with_both_wkt_and_geotiff_vlrs.las": (),
    "more_files/pdal/autzen_trim.laz": ("--map", "3=1", "4=1", "5=1", "6=1"),
}


def run(timer: Timer) -> None:
    if not workloads.available_scans(1):
        return
    with tempfile.TemporaryDirectory() as folder:
        print_accuracy(timer, folder)
        print_times(timer, folder)


def print_accuracy(timer: Timer, folder: str) -> None:
    """Leaves the trained model in `folder`."""
    seconds = timer.result_in_new_process(Case("our_survey", "train", (folder,)))
    timer.result(Case("our_survey", "quantize", (folder,)))
    columns = ["model", *(f"class {label}" for label in range(1, 7)), "mean"]
    print_header(f"IoU on a survey, after {seconds:.0f} s of training", columns)
    for model in ("float32", "int8"):
        scores = timer.result(Case("our_survey", "scores", (folder, model, "survey/test")))
        ious = [scores["iou"][str(label)] for label in range(1, 7)]
        print_row([model, *(f"{iou:.3f}" for iou in (*ious, statistics.mean(ious)))])

    results = timer.result(Case("our_survey", "scores_with_flaws", (folder,)))
    for files, options in OTHER_SURVEYS.items():
        results[files] = timer.result(
            Case("our_survey", "scores", (folder, "float32", files, *options))
        )
    print_header("Flaws and other surveys", ["files", "accuracy", "ground IoU", "building IoU"])
    for name, scores in results.items():
        figures = scores["accuracy"], scores["iou"].get("2", 0), scores["iou"].get("6", 0)
        print_row([name, *(f"{figure:.3f}" for figure in figures)])


def print_times(timer: Timer, folder: str) -> None:
    print_header("Survey files", ["run", "million points", "s", "s a million", "peak MB", "ratio"])
    for side in SIDES.values():
        timer.result(Case("our_survey", "prepare", (folder, side)))
    # The short run is timed on both sides of the long one.
    runs = [
        timer.result_in_new_process(Case("our_survey", "predict", (folder, SIDES[name])))
        for name in ("untiled", "untiled", "tiled", "untiled")
    ]
    tiled = runs.pop(2)
    untiled = sorted(runs)[1]
    for name, (seconds, millions, megabytes) in zip(SIDES, (untiled, tiled), strict=True):
        rate = seconds / millions
        print_row([name, millions, seconds, rate, megabytes, rate / (untiled[0] / untiled[1])])
