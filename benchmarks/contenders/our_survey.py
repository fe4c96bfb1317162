"""The work of `tso train` and `tso predict`, from LAZ files to LAZ files."""

import contextlib
import io
import itertools
import json
import resource
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import laspy
import numpy as np
import pyproj

import tf_sparse_ops as tso
from benchmarks import workloads
from benchmarks.survey_flaws import flawed_copies
from tf_sparse_ops._command.main import main
from tf_sparse_ops._survey import models
from tf_sparse_ops._survey.crops import Crops

TILE_METRES, COPIES = 50, 5


def run_command(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([str(argument) for argument in arguments]) == 0


def tiles(part: str) -> list[Path]:
    return sorted((workloads.data_folder() / "survey" / part).glob("*.laz"))


def train(folder: str) -> tuple[float, float]:
    """Saves the model that the defaults give. Returns the seconds in all, and of a median step."""
    batch, starts = Crops.batch, []

    def timed_batch(crops: Crops, *arguments: Any) -> Any:
        starts.append(time.perf_counter())
        return batch(crops, *arguments)

    start = time.perf_counter()
    with mock.patch.object(Crops, "batch", timed_batch):
        run_command("train", *tiles("train"), "--out", Path(folder, "float32.keras"))
    return time.perf_counter() - start, float(np.median(np.diff(starts)))


def quantize(folder: str) -> None:
    model, inputs = keras.saving.load_model(Path(folder, "float32.keras")), []
    for cloud in map(tso.io.read, tiles("train")):
        features = np.stack([cloud[name] for name in model.field_names], 1)
        inputs.append([cloud["points"][None], features[None]])
    tso.quantize(model, inputs).save(Path(folder, "int8.keras"))


def scores(folder: str, model: str, files: str, *options: str) -> dict[str, Any]:
    """The JSON of `tso evaluate`. `files` is a path in the reference data, or a whole one."""
    result = Path(folder, "scores.json")
    paths = Path(folder, f"{model}.keras"), workloads.data_folder() / files
    run_command("evaluate", *paths, "--json", result, *options)
    return json.loads(result.read_text())


def scores_with_flaws(folder: str) -> dict[str, dict[str, Any]]:
    """Of the float model, on copies of the test tile."""
    [source], copies = tiles("test"), Path(folder, "flawed")
    copies.mkdir()
    clouds = dict(flawed_copies(tso.io.read(source)))
    for name, cloud in clouds.items():
        tso.io.write(copies / f"{name}.laz", cloud, like=source)
    _write_in_feet(source, copies / "in feet.laz")
    files = scores(folder, "float32", str(copies), "--separate")["files"]
    return {name: files[f"{name}.laz"] for name in [*clouds, "in feet"]}


def _write_in_feet(source: Path, path: Path) -> None:
    las = laspy.read(source)
    positions = las.xyz / 0.3048
    las.header.add_crs(pyproj.CRS.from_epsg(2994))  # One of Oregon's, which is in feet.
    las.header.offsets = las.points.offsets = positions.min(0).round()
    las.xyz = positions
    las.write(path)


def prepare(folder: str, side: int) -> None:
    """Writes `side` x `side` files that adjoin."""
    [source], files = tiles("test"), Path(folder, str(side))
    files.mkdir()
    tile = tso.io.read(source)
    cloud = {name: np.concatenate([values] * COPIES**2) for name, values in tile.items()}
    places = np.array([(x, y, 0) for x, y in itertools.product(range(COPIES), repeat=2)])
    for x, y in itertools.product(range(side), repeat=2):
        shifts = (places + COPIES * np.array([x, y, 0])) * TILE_METRES
        points = (tile["points"] + shifts[:, None]).reshape(-1, 3)
        tso.io.write(files / f"{x}_{y}.laz", {**cloud, "points": points}, like=source)


def predict(folder: str, side: int) -> tuple[float, float, float]:
    """Seconds without loading and tracing the model, millions of points, and the peak in MB."""
    files, load, loading = Path(folder, str(side)), models.LoadedModel.__init__, []

    def timed_load(model: models.LoadedModel, path: Path) -> None:
        start = time.perf_counter()
        load(model, path)
        assert model.halo is not None and model.scorer  # Asking for these traces the model.
        loading.append(time.perf_counter() - start)

    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch.object(models.LoadedModel, "__init__", timed_load),
    ):
        start = time.perf_counter()
        run_command("predict", Path(folder, "float32.keras"), files, "--out", out)
        seconds = time.perf_counter() - start - sum(loading)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        count = sum(len(tso.io.read(path)["points"]) for path in Path(out).glob("*.laz"))
    return seconds, count / 1e6, peak
