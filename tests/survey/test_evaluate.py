"""`tso evaluate`, and the picture that it shares with `tso train`."""

import json

import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import assert_equal
from tests.helpers.las_files import write_las
from tests.survey.commands import assert_refused, classes_from, rows_of, tso_command, yard
from tf_sparse_ops._survey import picture

pytestmark = pytest.mark.xdist_group("commands")


def assert_scores(scores, truth, found):
    codes = sorted({*truth, *found})
    ious = {
        c: np.sum((truth == c) & (found == c)) / np.sum((truth == c) | (found == c)) for c in codes
    }
    assert scores["classes"] == codes
    assert scores["iou"] == pytest.approx({str(code): iou for code, iou in ious.items()})
    assert scores["mean_iou"] == pytest.approx(np.mean([ious[code] for code in set(truth)]))
    assert scores["accuracy"] == pytest.approx(np.mean(truth == found))
    confusion = [[np.sum((truth == a) & (found == b)) for b in codes] for a in codes]
    assert_equal(scores["confusion"], confusion)


def test_scores_by_class_and_by_file(model, network, tmp_path, capsys):
    cloud, result = yard(0), tmp_path / "scores.json"
    cloud = rows_of(cloud, np.argsort(cloud["points"][:, 0]))
    cloud["classification"][:4] = 7, 0, 12, 64
    write_las(tmp_path / "a.laz", rows_of(cloud, slice(1000)), scale=1e-3)
    write_las(tmp_path / "b.laz", rows_of(cloud, slice(1000, None)), scale=1e-3)
    truth, found = (
        cloud["classification"][3:],
        classes_from(network, rows_of(cloud, slice(1, None)))[2:],
    )

    def scores(*options):
        assert tso_command("evaluate", model, tmp_path, "--json", result, *options) == 0
        return json.loads(result.read_text())

    plain = scores("--picture", tmp_path / "a.png")
    assert_scores(plain, truth, found)
    assert_scores(plain["files"]["a.laz"], truth[:997], found[:997])
    assert_scores(plain["files"]["b.laz"], truth[997:], found[997:])
    printed = capsys.readouterr().out
    assert f"b.laz: mean IoU {plain['files']['b.laz']['mean_iou']:.3f}" in printed
    assert f"{plain['confusion'][1][2]:,}" in printed.partition("(column)")[2]
    assert picture.free_path(tmp_path / "a.png") == tmp_path / "a.png"

    merged = [np.where(np.isin(classes, (1, 64)), 2, classes) for classes in (truth, found)]
    assert_scores(scores("--map", "1=2", "64=2"), *merged)
    assert scores("--map", "64=2", "--ignore", 64)["points"] == 2996
    assert_scores(scores("--map", "2=6", "6=2", "--ignore", 64), 8 - truth[1:], found[1:])


def test_what_is_wrong_is_named(model, tmp_path, capsys):
    path = write_las(tmp_path / "a.laz", yard(0) | {"classification": np.zeros(3000, int)})
    assert_refused(capsys, "no labelled point", "evaluate", model, path)
    assert_refused(capsys, "a.laz is an input", "evaluate", model, path, "--json", path)
    assert_refused(
        capsys, "named like a cloud", "evaluate", model, path, "--json", tmp_path / "b.laz"
    )
    tso.io.write(path, yard(0) | {"label": np.ones(3000, np.uint8)})
    assert_refused(capsys, "several fields of classes", "evaluate", model, path)
    tso.io.write(path, yard(0) | {"points": yard(0)["points"] / [1e5, 1e5, 1]})
    assert_refused(capsys, "If they are in degrees", "evaluate", model, path)


def test_any_name_fits_the_picture_as_text(rng):
    points = np.c_[rng.uniform(0, 9, (50, 3)), rng.integers(-1, 3, (50, 2)) + np.array([0, 1])]
    views = {"$\\frac$ " + "W" * 200 + ".laz": picture.View(points, points[:9])}
    figure = picture.figure_of(views | {"empty\n.laz": picture.View(points[:0], points[:0])}, True)
    figure.draw_without_rendering()
    titles = [text for part in figure.subfigs for text in part.texts]
    assert [title.get_text()[:7] for title in titles] == ["$\\frac$", "empty\\n"]
    for title in [*titles, *(panel.title for panel in figure.axes)]:
        box = title.get_window_extent()
        assert 0 <= box.x0 <= box.x1 <= figure.bbox.x1
