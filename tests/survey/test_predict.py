"""What `tso predict` writes, for files of any format, unit and sensor."""

import os
import shutil
from types import SimpleNamespace

import laspy
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal, data_path, needs_data
from tests.helpers.las_files import write_las
from tests.survey.commands import (
    CORNER,
    assert_refused,
    classes_from,
    contents,
    inputs_of,
    random_segmenter,
    rows_of,
    tso_command,
    yard,
)
from tf_sparse_ops._survey import scorer
from tf_sparse_ops._survey.fields import Fields
from tf_sparse_ops._survey.sources import Stated, inspect_files
from tf_sparse_ops.io.las import laz

pytestmark = pytest.mark.xdist_group("commands")  # They share one loaded model.
FOOT, US_FOOT = 0.3048, 1200 / 3937


def predicted(model, path, *options):
    """The classified copy of one file."""
    out = path.parent / "out"
    assert tso_command("predict", model, path, "--out", out, *options) == 0
    return tso.io.read(out / path.name)


def test_adjoining_files_get_the_classes_of_the_whole_cloud(model, network, strip, tmp_path):
    names = sorted(os.listdir(strip))

    def joined(folder):
        clouds = [tso.io.read(folder / name) for name in names]
        shared = set.intersection(*map(set, clouds))
        return {field: np.concatenate([cloud[field] for cloud in clouds]) for field in shared}

    for out, options in (
        ("tiled", ("--tile-points", 4000)),
        ("whole", ()),
        ("alone", ["--separate"]),
    ):
        arguments = strip, "--out", tmp_path / out, "--confidence", *options
        assert tso_command("predict", model, *arguments) == 0
    assert sorted(contents(tmp_path / "tiled")) == names
    assert contents(tmp_path / "tiled") == contents(tmp_path / "whole")
    before, after = joined(strip), joined(tmp_path / "tiled")
    for field in ("points", "intensity"):
        assert_equal(after[field], before[field])
    expected = classes_from(network, before)
    assert_equal(after["classification"], expected)
    odds = np.exp(network(inputs_of(before))[0])
    np.testing.assert_allclose(after["confidence"], odds.max(1) / odds.sum(1), 1e-5)
    assert 0 < np.mean(joined(tmp_path / "alone")["classification"] != expected) < 0.2


@pytest.mark.parametrize(
    ("crs", "units", "options", "said"),
    [
        ("EPSG:2994", [FOOT] * 3, (), "Converted from foot"),
        ("EPSG:26910+6360", [1, 1, US_FOOT], (), "with heights in us-foot"),
        (None, [1, 1, 1], (), "metres are assumed"),
        (None, [0.001, 0.001, FOOT], ("--unit", "millimetre", "foot"), ""),
        ("EPSG:4326", [1, 1, 1], ("--unit", "metre"), ""),
    ],
)
def test_other_units_give_what_metres_give(
    model, network, crs, units, options, said, tmp_path, capsys
):
    cloud = yard(0)
    path = write_las(
        tmp_path / "a.laz", cloud | {"points": cloud["points"] / units}, crs, scale=1e-4
    )
    assert_equal(predicted(model, path, *options)["classification"], classes_from(network, cloud))
    assert said in capsys.readouterr().out


def test_a_model_of_0_3_0_takes_values_as_they_are_or_refuses_them(model, tmp_path, capsys):
    network, old, cloud = random_segmenter(), tmp_path / "old.keras", yard(0)
    network.save(old)
    path = write_las(tmp_path / "a.laz", cloud, "EPSG:2994", scale=1e-3)
    assert_equal(predicted(old, path)["classification"], classes_from(network, cloud))
    assert "The model knows no unit" in capsys.readouterr().out
    for intensity in (cloud["intensity"] * 16, cloud["intensity"] // 16):
        write_las(path, cloud | {"intensity": intensity}, scale=1e-3)
        message = "a.laz, the feature `intensity` has a mean of .*--without intensity"
        assert_refused(capsys, message, "predict", old, path, "--out", tmp_path / "out")
    neutral = classes_from(network, cloud | {"intensity": np.full(3000, 125)})
    assert_equal(predicted(old, path, "--without", "intensity")["classification"], neutral)


def test_another_gain_changes_nothing_and_decibels_are_refused(model, network, tmp_path, capsys):
    cloud, path = yard(0), tmp_path / "a.ply"
    for gain in (16, 1 / 16):
        tso.io.write(path, cloud | {"intensity": cloud["intensity"] * gain})
        assert_equal(predicted(model, path)["classification"], classes_from(network, cloud))
    tso.io.write(path, cloud | {"intensity": cloud["intensity"] - 150})
    message = "`intensity` has values below 0"
    assert_refused(capsys, message, "predict", model, path, "--out", tmp_path / "out")


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 1), ("1.4", 6)])
def test_noise_and_withheld_points_change_nothing_and_keep_their_class(
    model, network, version, point_format, tmp_path
):
    cloud = yard(0) | {"withheld": np.zeros(3000, int)}
    cloud["points"][:3, 2] += [-3, 3000, -9]
    cloud["classification"][:5], cloud["withheld"][2] = [7, 18, 5, 9, 9], 1
    path = write_las(tmp_path / "a.las", cloud, None, version, point_format, 1e-3)
    expected = classes_from(network, rows_of(cloud, slice(3, None)))
    found = predicted(model, path, "--confidence")
    assert_equal(found["classification"], [7, 18, 5, *expected])
    assert_equal(found["withheld"], cloud["withheld"])
    assert_equal(found["confidence"] == 0, np.arange(3000) < 3)

    found = predicted(model, path, "--keep", 9, "--field", "New", "--map", "1=2", "2=40")
    assert_equal(found["classification"], cloud["classification"])
    assert_equal(found["new"], [7, 18, 5, 9, 9, *np.array([0, 2, 40, 0, 0, 0, 6])[expected[2:]]])


def test_a_class_7_of_ones_own_is_seen_if_it_is_renamed(model, network, tmp_path):
    cloud = yard(0) | {"classification": np.full(3000, 7)}
    found = predicted(
        model, write_las(tmp_path / "a.laz", cloud, scale=1e-3), "--map", "6=7", "7=6"
    )
    expected = classes_from(network, cloud)
    assert_equal(found["classification"], np.where(expected == 6, 7, expected))


def test_classes_that_are_merged_share_their_probability(model, tmp_path):
    path = write_las(tmp_path / "a.laz", yard(0))
    found = predicted(model, path, "--map", "1=2", "--map", "6=2", "--confidence", "sure")
    assert (set(found["classification"]), set(found["sure"])) == ({2}, {1})


def test_every_spelling_of_the_class_is_written(model, network, tmp_path):
    cloud, path = yard(0), tmp_path / "a.ply"
    spelt = {"scalar_Intensity": cloud["intensity"], "scalar_Classification": np.full(3000, 9.0)}
    tso.io.write(path, {"points": cloud["points"], **spelt})
    found = predicted(model, path)
    assert list(found) == ["points", "scalar_intensity", "scalar_classification"]
    assert_equal(found["scalar_classification"], classes_from(network, cloud))


def test_every_format_gives_the_same_features_and_labels(tmp_path, rng):
    colours = rng.integers(0, 256, (3, 50)).astype(np.uint8)
    cloud, returns = yard(0, 50), rng.integers(1, 4, 50)
    points, intensity, classes = cloud.values()
    packed = (np.uint32([1 << 16, 1 << 8, 1]) @ colours | np.uint32(255 << 24)).view(np.float32)
    names = ("red", "green", "blue")
    files = {
        "a.las": cloud
        | {"return_number": returns}
        | dict(zip(names, colours * 256.0, strict=True)),
        "b.pcd": cloud | {"ReturnNumber": returns, "rgb": packed},
        "c.ply": {"points": points, "scalar_Intensity": intensity, "scalar_Return_Number": returns}
        | {"scalar_Classification": classes * 1.0, **dict(zip(names, colours, strict=True))},
    }
    fields = Fields(["intensity", "return_number", *names], labels=["classification"])
    for name, content in files.items():
        tso.io.write(tmp_path / name, content)
        [source], _ = inspect_files([tmp_path / name], Stated(), True)
        records, _ = fields.records(source, tso.io.read(tmp_path / name))
        assert_equal(records["features"], np.c_[intensity, returns, colours.T * 256.0])
        assert_equal(records["label"], classes)


def test_files_that_cover_each_other(model, network, tmp_path, capsys):
    rooms, folder = [yard(0), yard(1, 1500, 25)], tmp_path / "in"
    folder.mkdir()

    def classes(*systems, options=()):
        for number, (room, crs) in enumerate(zip(rooms, systems, strict=True)):
            write_las(folder / f"{number}.laz", room, crs, scale=1e-3)
        assert tso_command("predict", model, folder, "--out", tmp_path / "out", *options) == 0
        return np.concatenate([laspy.read(tmp_path / f"out/{n}.laz").classification for n in "01"])

    apart = np.concatenate([classes_from(network, room) for room in rooms])
    merged = classes_from(network, {k: np.concatenate([r[k] for r in rooms]) for k in rooms[0]})
    assert_equal(classes("EPSG:32632", "EPSG:32633"), apart)
    assert_equal(classes("EPSG:32632", "EPSG:25832"), merged)
    assert_equal(classes(None, None, options=["--separate"]), apart)
    message = "0.laz, 1.laz mostly cover each other|1.laz, 0.laz mostly.*--separate"
    assert_refused(capsys, message, "predict", model, folder, "--out", tmp_path / "out")
    assert_equal(classes(None, None, options=["--together"]), merged)


def test_files_with_a_slanting_border_do_not_cover_each_other(model, network, tmp_path):
    cloud = yard(0)
    is_upper = np.diff(cloud["points"][:, :2] - CORNER[:2])[:, 0] > 0
    for name, rows in (("a.ply", is_upper), ("b.ply", ~is_upper)):
        tso.io.write(tmp_path / name, rows_of(cloud, rows))
    assert tso_command("predict", model, tmp_path, "--out", tmp_path / "out") == 0
    found = tso.io.read(tmp_path / "out/a.ply")["classification"]
    assert np.mean(found == classes_from(network, cloud)[is_upper]) > 0.999


def test_a_sweep_is_written_as_ply(model, network, tmp_path):
    cloud = yard(0)
    rows = np.c_[cloud["points"] - CORNER, cloud["intensity"], np.ones(3000)].astype(np.float32)
    rows.tofile(tmp_path / "0.bin")
    assert tso_command("predict", model, tmp_path / "0.bin", "--out", tmp_path, "--columns", 5) == 0
    found = tso.io.read(tmp_path / "0.ply")
    assert_equal(found["classification"], classes_from(network, found))


def test_all_problems_are_reported_before_any_work(model, tmp_path, capsys):
    good = write_las(tmp_path / "good.laz", yard(0))
    write_las(tmp_path / "old.las", yard(0), None, "1.2", 1)
    write_las(tmp_path / "degrees.las", yard(0), "EPSG:4326")
    tso.io.write(tmp_path / "bare.ply", {"points": [[1, 2, 3]]})
    tso.io.write(tmp_path / "taken.laz", yard(0) | {"confidence": np.ones(3000, np.uint8)})
    (tmp_path / "cut.laz").write_bytes(good.read_bytes()[:-900])
    messages = [
        "6 problems",
        r"old.las has no room for the model's classes: .* 31, and not 64.*--map 64=",
        "degrees.las cannot be used: its positions are in degrees",
        "bare.ply lacks the feature `intensity`",
        "taken.laz has no room for the confidence",
        "cut.laz: .*cut short",
        "absent.las",
    ]
    options = "--out", tmp_path / "out", "--map", "1=64", "--confidence"
    assert_refused(capsys, messages, "predict", model, tmp_path, "absent.las", *options)
    assert not os.listdir(tmp_path / "out")


def test_a_bad_model_or_place_is_named(model, tmp_path, capsys):
    def refused(message, *files, out=tmp_path / "out", model=model):
        assert_refused(capsys, message, "predict", model, *files, "--out", out)
        assert not list(tmp_path.glob("out/*"))

    good, other = write_las(tmp_path / "a.laz", yard(0)), tmp_path / "other"
    other.mkdir()
    refused("other has no file", other)
    (tmp_path / "link").symlink_to(tmp_path)
    refused("a.laz is an input", good, out=tmp_path / "link")
    refused("would both be written", good, write_las(other / "a.laz", yard(0)))
    refused("a.laz is no model", good, model=good)


def test_files_that_are_not_read_are_named(model, tmp_path, capsys):
    write_las(tmp_path / "a.laz", yard(0))
    for name in ("b.e57", "c.xyz", ".hidden"):
        (tmp_path / name).touch()
    assert tso_command("predict", model, tmp_path, "--out", tmp_path / "out") == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if "Not reading" in line]
    assert [line.rpartition(" ")[2] for line in lines] == ["b.e57", "c.xyz"]


@needs_data
def test_real_files_of_old_versions_and_with_several_records(model, tmp_path):
    names = "pdal/1.0_0.las", "laspy/append-bug.laz", "laspy/simple_with_page.copc.laz"
    sources = [data_path("more_files") / name for name in names]
    assert tso_command("predict", model, *sources, "--out", tmp_path) == 0
    for source in sources:
        copy, classes = tmp_path / source.name, tso.io.read(source)["classification"]
        tso.io.write(copy, {"classification": classes}, like=copy)
        assert copy.read_bytes() == source.read_bytes()


def test_the_head_in_parts_gives_the_bits_of_the_model(network, monkeypatch):
    monkeypatch.setattr(scorer, "_HEAD_POINTS", 100)
    inputs, score = inputs_of(yard(0)), scorer.Scorer(network)
    expected = network(inputs).numpy()[0]
    for count in (0, 1, 200, 250):
        wanted = 7 * np.arange(count)
        tile = scorer.Tile(*(tf.constant(each[0]) for each in inputs), tf.constant(wanted))
        assert_equal(score(tile), expected[wanted])


def test_a_laz_is_decompressed_once_unless_the_disk_is_short(model, tmp_path, monkeypatch):
    path, counts = write_las(tmp_path / "a.laz", yard(0), point_format=6), []
    decompress = laz.Codec.decompress

    def counted(codec, data, table):
        counts[-1] += sum(points for points, _ in table)
        return decompress(codec, data, table)

    monkeypatch.setattr(laz.Codec, "decompress", counted)
    for name, free in (("ample", 10**9), ("short", 10**5)):
        counts.append(0)
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        assert tso_command("predict", model, path, "--out", tmp_path / name, "--confidence") == 0
    assert counts == [3000, 6000]
    assert contents(tmp_path / "ample") == contents(tmp_path / "short")
