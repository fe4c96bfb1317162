"""`tso train`."""

import os
import re
import shutil
import signal

import keras
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import assert_equal
from tests.helpers.las_files import write_las
from tests.survey.commands import assert_refused, tso_command, yard
from tf_sparse_ops._survey import census, crops, train

pytestmark = pytest.mark.xdist_group("commands")


@pytest.fixture
def untrained(monkeypatch):
    """Stops `tso train` where the steps would start, and returns the model that it has there."""

    def stop(model, *_):
        raise StopIteration(model)

    def run(*arguments):
        with pytest.raises(StopIteration) as stopped:
            tso_command("train", *arguments)
        return stopped.value.value

    monkeypatch.setattr(train, "fit", stop)
    return run


@pytest.mark.slow
def test_it_learns_reports_and_resumes_after_ctrl_c_to_the_same_weights(
    tmp_path, monkeypatch, capsys
):
    (tmp_path / "train").mkdir()
    for seed, name in enumerate(["train/a.laz", "train/b.las", "test.LAZ"]):
        tso.io.write(tmp_path / name, yard(seed) | {"red": np.zeros(3000, int)})  # Never filled in.
    arguments = "train", tmp_path / "train", "--steps", 40, "--test", tmp_path / "test.LAZ", "--out"
    (tmp_path / "site.png").write_bytes(b"A photograph")
    assert tso_command(*arguments, tmp_path / "site.keras") == 0
    printed = capsys.readouterr().out
    assert "Features: intensity\n" in printed
    ious = dict(re.findall(r"class (\d+ \w+) +IoU (\S+)", printed))
    assert list(ious) == ["2 ground", "6 building"]
    assert min(map(float, ious.values())) > 0.9
    assert (tmp_path / "site.png").read_bytes() == b"A photograph"
    assert (tmp_path / "site.2.png").read_bytes().startswith(b"\x89PNG")
    assert not [name for name in os.listdir(tmp_path) if "checkpoint" in name or name[0] == "."]
    straight = keras.saving.load_model(tmp_path / "site.keras")
    assert (straight.classes, straight.relative) == ((2, 6), (("intensity",),))

    batch, steps, again = crops.Crops.batch, [], tmp_path / "again/model.keras"

    def interrupted_once(self, step, model):
        steps.append(step)
        if step == 9:
            signal.raise_signal(signal.SIGINT)
        return batch(self, step, model)

    monkeypatch.setattr(crops.Crops, "batch", interrupted_once)
    assert tso_command(*arguments, again) == 130
    assert os.listdir(again.parent) == ["model.checkpoint.npz"]
    assert tso_command(*arguments, again) == 0
    assert "Resuming at step 10" in capsys.readouterr().out
    assert steps == list(range(40))
    for pair in zip(straight.weights, keras.saving.load_model(again).weights, strict=True):
        assert_equal(*(weight.numpy() for weight in pair))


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
        ({}, ("--test", "absent.laz", "--label", "kind"), "(?s)2 problems.*absent.laz.*`kind`"),
        ({}, ("--map", "1=2", "1=3"), "two new names"),
    ],
)
def test_train_names_what_is_wrong(change, options, message, tmp_path, capsys):
    cloud = {key: value for key, value in (yard(0, 50) | change).items() if value is not None}
    tso.io.write(tmp_path / "a.ply", cloud)
    assert_refused(capsys, message, "train", tmp_path, "--out", tmp_path / "m.keras", *options)
    assert os.listdir(tmp_path) == ["a.ply"]


@pytest.mark.parametrize("spacing", [0.01, 3.0])
def test_the_voxel_size_follows_the_density(spacing):
    plane = np.mgrid[:90, :90, :1].reshape(3, -1).T * spacing
    size = census.voxel_size_for([np.repeat(plane, 3, 0)])
    assert size == pytest.approx(np.sqrt(2) * spacing, rel=0.05)


def test_las_classes_that_are_no_labels_are_not_learnt(untrained, tmp_path, capsys):
    cloud = yard(0, 300) | {"withheld": np.arange(300) == 5}
    cloud["classification"][:7] = 0, 12, 7, 18, 64, 9, 65
    path, out = write_las(tmp_path / "a.laz", cloud), tmp_path / "m.keras"
    assert untrained(path, "--out", out, "--map", "64=2", "65=7").classes == (2, 6)
    assert "Classes of 294 points" in capsys.readouterr().out
    assert untrained(path, "--out", out, "--map", "0=1", "7=8").classes == (1, 2, 6, 8, 64, 65)


def test_the_voxel_size_is_in_metres(untrained, tmp_path):
    cloud = yard(0)
    paths = [
        write_las(tmp_path / name, cloud | {"points": cloud["points"] / unit}, crs, scale=1e-4)
        for name, unit, crs in (("m.laz", 1, "EPSG:2154"), ("ft.laz", 0.3048, "EPSG:2994"))
    ]
    first, second = (untrained(path, "--out", tmp_path / "m.keras") for path in paths)
    assert (first.voxel_size, first.in_metres) == (second.voxel_size, True)


def test_a_test_file_that_is_trained_on_is_refused(tmp_path, capsys):
    path = write_las(tmp_path / "a.laz", yard(0, 300))
    copy = write_las(tmp_path / "copy.las", yard(0, 300))
    for test in (path, copy):
        options = "--test", test, "--out", tmp_path / "m.keras"
        assert_refused(capsys, f"{test.name} is also trained on", "train", path, *options)
    shutil.copy(path, tmp_path / "m.checkpoint.npz")
    assert_refused(capsys, "is no checkpoint", "train", path, "--out", tmp_path / "m.keras")


def test_fine_tuning_starts_from_the_weights_of_the_classes_that_stay(
    untrained, model, network, tmp_path, capsys
):
    path, options = (
        write_las(tmp_path / "a.laz", yard(0)),
        ("--from", model, "--out", tmp_path / "m.keras"),
    )
    tuned = untrained(path, *options, "--map", "2=9")
    assert (tuned.classes, tuned.voxel_size, tuned.fields) == ((6, 9), 0.5, network.fields)
    inputs = [yard(1)["points"][None], np.ones((1, 3000, 1))]
    np.testing.assert_allclose(tuned(inputs)[..., 0], network(inputs)[..., 2], 1e-5, 1e-5)
    assert_refused(capsys, "Leave out --features", "train", path, *options, "--voxel-size", 1)
