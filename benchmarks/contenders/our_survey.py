"""The work of `tso predict`, from LAZ files to LAZ files."""

import contextlib
import io
import itertools
import resource
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import tf_sparse_ops as tso
from benchmarks import workloads
from tf_sparse_ops.command.main import main
from tf_sparse_ops.survey import classify

TILE_METRES, COPIES = 50, 5


def _run(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([str(argument) for argument in arguments]) == 0


def prepare(folder: str, side: int) -> None:
    """Writes `side` x `side` files that adjoin, and a briefly trained model."""
    survey, files = workloads.data_folder() / "survey", Path(folder, str(side))
    files.mkdir()
    _run("train", survey / "train", "--out", files.with_suffix(".keras"), "--steps", 20)
    [source] = (survey / "test").glob("*.laz")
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
        _run("predict", files.with_suffix(".keras"), files, "--out", out)
        seconds = time.perf_counter() - start - sum(loading)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        count = sum(len(tso.io.read(path)["points"]) for path in Path(out).iterdir())
    return seconds, count / 1e6, peak
