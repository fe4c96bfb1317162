"""The work of `tso train` and `tso predict`, from LAZ files to LAZ files."""

import contextlib
import io
import itertools
import resource
import tempfile
import time
from pathlib import Path
from unittest import mock

import keras
import numpy as np

import tf_sparse_ops as tso
from benchmarks import workloads
from tf_sparse_ops.command.main import main
from tf_sparse_ops.survey import classify

TILE_METRES, COPIES = 50, 5
SCORED_CLASSES = range(1, 7)


def _run(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([str(argument) for argument in arguments]) == 0


def _tiles(part: str) -> list[Path]:
    return sorted((workloads.data_folder() / "survey" / part).glob("*.laz"))


def train(folder: str) -> float:
    """Saves the model that the defaults give, and returns the seconds that this took."""
    start = time.perf_counter()
    _run("train", *_tiles("train"), "--out", Path(folder, "float32.keras"))
    return time.perf_counter() - start


def quantize(folder: str) -> None:
    model, inputs = keras.saving.load_model(Path(folder, "float32.keras")), []
    for cloud in map(tso.io.read, _tiles("train")):
        features = np.stack([cloud[name] for name in model.field_names], 1)
        inputs.append([cloud["points"][None], features[None]])
    tso.quantize(model, inputs).save(Path(folder, "int8.keras"))


def ious(folder: str, model: str) -> list[float]:
    """Of each scored class, on the test tile."""
    [source], out = _tiles("test"), Path(folder, model)
    _run("predict", out.with_suffix(".keras"), source, "--out", out)
    truth, found = (tso.io.read(path)["classification"] for path in (source, out / source.name))
    return [
        np.sum((truth == c) & (found == c)) / np.sum((truth == c) | (found == c))
        for c in SCORED_CLASSES
    ]


def prepare(folder: str, side: int) -> None:
    """Writes `side` x `side` files that adjoin."""
    [source], files = _tiles("test"), Path(folder, str(side))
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
    files, load, loading = Path(folder, str(side)), classify.LoadedModel.__init__, []

    def timed_load(model: classify.LoadedModel, path: Path) -> None:
        start = time.perf_counter()
        load(model, path)
        loading.append(time.perf_counter() - start)

    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch.object(classify.LoadedModel, "__init__", timed_load),
    ):
        start = time.perf_counter()
        _run("predict", Path(folder, "float32.keras"), files, "--out", out)
        seconds = time.perf_counter() - start - sum(loading)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        count = sum(len(tso.io.read(path)["points"]) for path in Path(out).iterdir())
    return seconds, count / 1e6, peak
