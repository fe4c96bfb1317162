"""`tso train` and `tso predict`."""

import os
import re
import shutil
import signal
import time

import distributed
import keras
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import data_path, needs_data, run_forked
from tf_sparse_ops.command.main import main
from tf_sparse_ops.survey import census, crops, folders

pytestmark = pytest.mark.xdist_group("commands")  # They share one trained model.
CORNER = np.array([512_000, 5_400_000, 300])
SMALL_TILES = ("--tile-points", 4000)


def tso_command(*arguments):
    return main([str(argument) for argument in arguments])


def yard(seed, count=3000, side=40):
    """Ground, with bright roofs at a height of 5. Its colour is never filled in."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, [side, side, 0.2], (count, 3))
    is_roof = np.all(points[:, :2] % 20 > 10, 1)
    points[:, 2] += 5 * is_roof
    return {
        "points": points.round(2) + CORNER,
        "intensity": rng.integers(0, 200, count) + 100 * is_roof,
        "red": np.zeros(count, int),
        "classification": np.where(is_roof, 6, 2),
    }


def train_arguments(folder, out):
    return "train", folder / "train", "--out", out, "--steps", 40, "--test", folder / "test.LAZ"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "train").mkdir()
    for seed, name in enumerate(["train/a.laz", "train/b.las", "test.LAZ"]):
        tso.io.write(folder / name, yard(seed))
    (folder / "train/README.txt").write_text("Not a cloud")
    printed = run_forked("-m", "tf_sparse_ops", *train_arguments(folder, folder / "model.keras"))
    return folder, printed


@pytest.fixture
def model(trained):
    return trained[0] / "model.keras"


@pytest.fixture(scope="module")
def survey(trained):
    """Files that adjoin, and a model whose random weights make every label depend on far points."""
    folder, model = trained[0] / "survey", trained[0] / "random.keras"
    folder.mkdir()
    cloud = yard(9, 12_000, 200)
    cloud["points"][:, 1] = CORNER[1] + (cloud["points"][:, 1] - CORNER[1]) / 10
    for number, name in enumerate(["a.laz", "b.las", "c.ply", "d.PCD", "e.npy"]):
        is_in = (cloud["points"][:, 0] - CORNER[0]) // 40.01 == number
        tso.io.write(folder / name, {key: values[is_in] for key, values in cloud.items()})
    tso.io.write(folder / "empty.laz", {key: values[:0] for key, values in cloud.items()})
    keras.utils.set_random_seed(1)
    network = tso.models.Segmenter(
        [1, 2, 6], 0.5, [("intensity", 125, 70)], channels=(8, 8), momentum=0
    )
    network([cloud["points"][None], cloud["intensity"][None, :, None]], training=True)
    network.save(model)
    assert tso_command("predict", model, folder, "--out", trained[0] / "out", *SMALL_TILES) == 0
    return model, folder, trained[0] / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_train_finds_classes_and_features_and_reports(trained, model):
    folder, printed = trained
    assert "Features: intensity\n" in printed
    ious = dict(re.findall(r"class (\d+ \w+) +IoU (\S+)", printed))
    assert list(ious) == ["2 ground", "6 building"]
    assert min(map(float, ious.values())) > 0.9
    assert (folder / "model.png").read_bytes().startswith(b"\x89PNG")
    assert not [name for name in os.listdir(folder) if "checkpoint" in name or name[0] == "."]
    loaded = keras.saving.load_model(model)
    assert (loaded.classes, loaded.field_names) == ((2, 6), ["intensity"])


def test_training_resumes_after_ctrl_c_to_the_same_weights(
    trained, model, tmp_path, monkeypatch, capsys
):
    batch, steps = crops.Crops.batch, []

    def interrupted_once(self, step, shift):
        steps.append(step)
        if step == 9:
            signal.raise_signal(signal.SIGINT)
        return batch(self, step, shift)

    monkeypatch.setattr(crops.Crops, "batch", interrupted_once)
    arguments = train_arguments(trained[0], tmp_path / "again.keras")
    assert tso_command(*arguments) == 130
    assert os.listdir(tmp_path) == ["again.checkpoint.npz"]
    assert tso_command(*arguments) == 0
    assert "Resuming at step 10" in capsys.readouterr().out
    assert steps == list(range(40))
    weights = [
        keras.saving.load_model(path).get_weights() for path in (model, tmp_path / "again.keras")
    ]
    for straight, resumed in zip(*weights, strict=True):
        np.testing.assert_array_equal(straight, resumed)


def test_plain_rows_with_gaps_and_unlabelled_points(tmp_path, capsys):
    cloud = yard(0, 300)
    rows = np.c_[cloud["points"], cloud["classification"] * 100]
    rows[0, 0], rows[1, 3], rows[2, 3], rows[3, 3] = np.nan, -1, np.nan, 7
    np.save(tmp_path / "a.npy", rows)
    options = "--steps", 2, "--ignore", 7, "--voxel-size", 2, 2, 1
    assert tso_command("train", tmp_path, "--out", tmp_path / "m.keras", *options) == 0
    assert "Classes of 296 points: 200 (" in capsys.readouterr().out
    assert tso_command("predict", tmp_path / "m.keras", tmp_path, "--out", tmp_path / "out") == 0
    classes = tso.io.read(tmp_path / "out/a.npy")["classification"]
    assert classes[0] == 0
    assert set(classes[1:]) <= {200, 600}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"classification": None}, (), "a.ply has no classes.*--label"),
        ({"classification": np.full(50, 2)}, (), r"two classes or more, but the files have \[2\]"),
        ({"classification": np.full(50, 0.5)}, (), "a.ply must have whole numbers"),
        ({}, ("--features", "nir"), "a.ply lacks the feature `nir`"),
        ({}, ("--voxel-size", 0), "must be positive"),
        ({}, ("--out", "model.h5"), "ends in .keras"),
        ({}, ("--test", "absent.laz"), "absent.laz"),
    ],
)
def test_train_names_what_is_wrong(change, options, message, tmp_path, capsys):
    cloud = {key: value for key, value in (yard(0, 50) | change).items() if value is not None}
    tso.io.write(tmp_path / "a.ply", cloud)
    assert tso_command("train", tmp_path, "--out", tmp_path / "m.keras", *options) == 1
    assert re.search(message, capsys.readouterr().err)
    assert os.listdir(tmp_path) == ["a.ply"]


@pytest.mark.parametrize("spacing", [0.01, 3.0])
def test_the_voxel_size_follows_the_density(spacing):
    plane = np.mgrid[:90, :90, :1].reshape(3, -1).T * spacing
    size = census.voxel_size_for([np.repeat(plane, 3, 0)])
    assert size == pytest.approx(np.sqrt(2) * spacing, rel=0.05)


def test_adjoining_files_get_the_classes_of_the_whole_cloud(survey, tmp_path):
    model, folder, out = survey
    names = sorted(os.listdir(folder))
    assert sorted(os.listdir(out)) == names
    before, after = ([tso.io.read(place / name) for name in names] for place in (folder, out))

    def joined(clouds, field):
        return np.concatenate([cloud[field] for cloud in clouds])

    for field in ("points", "intensity"):
        np.testing.assert_array_equal(joined(after, field), joined(before, field))
    inputs = [joined(before, "points")[None], joined(before, "intensity")[None, :, None]]
    expected = np.array([1, 2, 6])[np.argmax(keras.saving.load_model(model)(inputs)[0], 1)]
    np.testing.assert_array_equal(joined(after, "classification"), expected)

    assert tso_command("predict", model, folder, "--out", tmp_path, "--separate") == 0
    alone = joined([tso.io.read(tmp_path / name) for name in names], "classification")
    assert 0 < np.mean(alone != expected) < 0.2


def test_a_rerun_writes_only_what_is_missing_and_clears_a_killed_run(survey, tmp_path):
    model, folder, out = survey
    shutil.copytree(out, tmp_path, dirs_exist_ok=True)
    (tmp_path / "b.las").unlink()
    (tmp_path / ".tso-work-killed").mkdir()
    (tmp_path / ".tso-work-killed/lock").touch()
    kept = (tmp_path / "a.laz").stat()
    with folders.work_folder(tmp_path) as of_a_live_run:
        assert tso_command("predict", model, folder, "--out", tmp_path) == 0
        assert of_a_live_run.exists()
    assert contents(tmp_path) == contents(out)
    assert (tmp_path / "a.laz").stat().st_ino == kept.st_ino


def test_a_sweep_is_written_as_ply(model, tmp_path):
    cloud = yard(0)
    tso.io.write(
        tmp_path / "0.bin", {"points": cloud["points"] - CORNER, "intensity": cloud["intensity"]}
    )
    assert tso_command("predict", model, tmp_path / "0.bin", "--out", tmp_path) == 0
    assert (
        np.mean(tso.io.read(tmp_path / "0.ply")["classification"] == cloud["classification"]) > 0.9
    )


def test_predict_names_what_is_wrong_and_writes_nothing(model, tmp_path, capsys):
    def refused(message, *files, out=tmp_path / "out"):
        assert tso_command("predict", model, *files, "--out", out) == 1
        assert re.search(message, capsys.readouterr().err)
        assert not list(tmp_path.glob("out/*"))

    good, other = tmp_path / "a.laz", tmp_path / "other"
    other.mkdir()
    refused("other has no file", other)
    tso.io.write(good, yard(0))
    (tmp_path / "link").symlink_to(tmp_path)
    refused("a.laz is an input", good, out=tmp_path / "link")
    shutil.copy(good, other)
    refused("would both be written", good, other)
    tso.io.write(tmp_path / "bare.ply", {"points": [[1, 2, 3]]})
    refused("bare.ply lacks the feature `intensity`", good, tmp_path / "bare.ply")
    (tmp_path / "cut.laz").write_bytes(good.read_bytes()[:-900])
    refused("cut.laz: .*cut short", good, tmp_path / "cut.laz")


class DiesInItsSecondTile(distributed.WorkerPlugin):
    def __init__(self, note):
        self.note, self.tiles = note, 0

    def setup(self, worker):
        self.name = worker.name

    def transition(self, key, start, finish, **_):
        self.tiles += self.name == 0 and finish == "executing" and "classify_tile" in key
        if self.tiles == 2 and not self.note.exists():
            self.note.touch()
            time.sleep(0.02)
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_writes_the_same_files(survey, tmp_path):
    model, folder, out = survey
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster:
        with cluster.get_client() as client:
            client.register_plugin(DiesInItsSecondTile(tmp_path / "killed"), "dies")
        spread = "--scheduler", cluster.scheduler_address, "--tile-points", 2000
        assert tso_command("predict", model, folder, "--out", tmp_path / "out", *spread) == 0
    assert (tmp_path / "killed").exists()
    assert contents(tmp_path / "out") == contents(out)


@pytest.mark.slow
@needs_data
def test_the_defaults_on_a_real_survey(tmp_path, capsys):
    files = data_path("survey/train"), "--test", data_path("survey/test")
    assert tso_command("train", *files, "--out", tmp_path / "model.keras") == 0
    ious = re.findall(r"class [1-6] .*IoU (\S+)", capsys.readouterr().out)
    assert len(ious) == 6
    assert np.mean(np.float64(ious)) >= 0.62

    # In int8, it loses at most half a point.
    model = keras.saving.load_model(tmp_path / "model.keras")
    calibration = []
    for cloud in map(tso.io.read, sorted(data_path("survey/train").iterdir())):
        features = np.stack([cloud[name] for name in model.field_names], 1)
        calibration.append([cloud["points"][None], features[None]])
    tso.quantize(model, calibration).save(tmp_path / "int8.keras")
    assert tso_command("predict", tmp_path / "int8.keras", files[2], "--out", tmp_path / "out") == 0
    truth, found = (
        tso.io.read(next(folder.iterdir()))["classification"]
        for folder in (files[2], tmp_path / "out")
    )
    in_int8 = [
        np.sum((truth == c) & (found == c)) / np.sum((truth == c) | (found == c))
        for c in range(1, 7)
    ]
    assert np.mean(in_int8) >= np.mean(np.float64(ious)) - 0.005
