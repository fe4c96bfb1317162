"""What holds for point clouds in every format."""

import csv
import os

import laspy
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import data_path, needs_data

NAMES = ["a.las", "a.LAZ", "a.ply", "a.PCD", "a.bin", "a.pcd.bin", "a.NPY"]
every_format = pytest.mark.parametrize("name", NAMES)
TEXT_PCD = (
    "# A comment\nVERSION .7\nFIELDS x y z Label\nSIZE 8 8 8 4\nTYPE F F F U\nCOUNT 1 1 1 1\n"
    "WIDTH 2\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 2\nDATA ascii\n1 2 3.5 7\n4 5 6 8\n"
)
TEXT_PLY = (
    "ply\nformat ascii 1.0\nelement vertex 2\nproperty double x\nproperty double y\n"
    "property double z\nproperty uchar Label\nend_header\n1 2 3.5 7\n4 5 6 8\n"
)


def small_cloud(count=300):
    rng = np.random.default_rng(0)
    return {
        "points": rng.integers(-999, 999, (count, 3)) / 8,
        "intensity": rng.integers(0, 2, count).astype(np.uint16),
    }


def assert_same_fields(actual, expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, err_msg=name)


@needs_data
def test_the_files_of_other_tools():
    rows = list(csv.DictReader(data_path("files/expected.csv").read_text().splitlines()))
    assert len(rows) > 20
    for row in rows:
        points = tso.io.read(data_path("files") / row["file"])["points"]
        finite = points[np.isfinite(points).all(1)]
        assert points.dtype == np.float64
        assert (len(points), len(finite)) == (int(row["points"]), int(row["finite"])), row
        if row["file"].endswith("utm17_space.pcd"):  # Its listed mean is of rounded values.
            assert points[0].tolist() == [289814.15, 4320978.61, 170.76]
        elif len(finite):
            means = [float(row[f"mean_{axis}"]) for axis in "xyz"]
            np.testing.assert_allclose(finite.mean(0), means, 0, 1e-4, err_msg=row["file"])
    assert len(tso.io.read(data_path("files/pdal/simple_text.ply"))["points"]) == 3
    for name in ("sized_dims.ply", "unsized_dims.ply"):
        with pytest.raises(ValueError, match=f"{name}: it has no z"):
            tso.io.read(data_path("files/pdal") / name)


@every_format
def test_a_cloud_comes_back(name, tmp_path):
    cloud = small_cloud()
    tso.io.write(tmp_path / name, cloud)
    assert os.listdir(tmp_path) == [name]
    read = tso.io.read(str(tmp_path / name))
    np.testing.assert_allclose(read["points"], cloud["points"], 0, 1e-7)
    np.testing.assert_array_equal(read["intensity"], cloud["intensity"])
    chunks = [chunk["points"] for chunk in tso.io.read_chunks(tmp_path / name, 128)]
    assert list(map(len, chunks)) == [128, 128, 44]
    np.testing.assert_array_equal(np.concatenate(chunks), read["points"])


@pytest.mark.parametrize("name", [name for name in NAMES if "bin" not in name])
@pytest.mark.parametrize("count", [0, 1])
def test_map_coordinates_lists_and_new_fields(name, count, tmp_path):
    cloud = {"points": [[512000.125, 5400000.375, 1]] * count, "Score": np.float32([0.5] * count)}
    tso.io.write(tmp_path / name, cloud)
    read = tso.io.read(tmp_path / name)
    assert read["points"].tolist() == cloud["points"]
    assert read["score"].tolist() == [0.5] * count


@every_format
def test_a_file_cut_anywhere_is_refused(name, tmp_path):
    path = tmp_path / name
    tso.io.write(path, small_cloud())
    whole = path.read_bytes()
    # A sweep has no header, so a cut between two of its rows cannot be seen.
    sizes = [0, 3, 50, 230, 381, len(whole) // 2 + 1, len(whole) - 30 * 7 - 1, len(whole) - 21]
    for size in sizes:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=f"Cannot read .*{name}: ."):
            tso.io.read(path)


@needs_data
def test_real_files_that_are_cut_are_refused(tmp_path):
    for source in sorted(data_path("files").glob("*/*.[lp][acl][szdy]")):
        whole = source.read_bytes()
        for share in (0.3, 0.6):
            (tmp_path / source.name).write_bytes(whole[: int(share * len(whole))])
            with pytest.raises(ValueError, match=source.name):
                tso.io.read(tmp_path / source.name)


@pytest.mark.parametrize(("name", "text"), [("a.pcd", TEXT_PCD), ("a.ply", TEXT_PLY)])
def test_text_as_editors_leave_it(name, text, tmp_path):
    path = tmp_path / name
    for variant in (
        text,
        text.replace("\n", "\r\n"),
        text.rstrip(),
        text.replace("\n", " \n"),
        text.replace("1.0\n", "1.0\ncomment Forêt\r\n").replace("A comment", "Forêt"),
        text + "\n\n",
        text.replace("4 5 6 8", " 4\t5  6e0 8 "),
    ):
        path.write_bytes(variant.encode())
        assert_same_fields(tso.io.read(path), {"points": [[1, 2, 3.5], [4, 5, 6]], "label": [7, 8]})
    path.write_text(text.removesuffix("4 5 6 8\n"))
    with pytest.raises(ValueError, match=name):
        tso.io.read(path)


def test_a_binary_ply_with_an_untidy_header(tmp_path):
    path = tmp_path / "a.ply"
    tso.io.write(path, small_cloud())
    path.write_bytes(path.read_bytes().replace(b"1.0\n", "1.0 \ncomment Forêt\n".encode(), 1))
    assert_same_fields(tso.io.read(path), small_cloud())


def test_unknown_missing_and_misnamed_files(tmp_path):
    (tmp_path / "a.xyz").write_text("1 2 3")
    with pytest.raises(ValueError, match=r"a\.xyz is of no known format"):
        tso.io.read(tmp_path / "a.xyz")
    with pytest.raises(FileNotFoundError, match=r"b\.las"):
        tso.io.read(tmp_path / "b.las")
    for name in NAMES:
        (tmp_path / name).write_text("<html>Not found</html>\n")
        with pytest.raises(ValueError, match=name):
            tso.io.read(tmp_path / name)


@needs_data
def test_a_copc_file_keeps_an_index_that_works(tmp_path):
    source, path = data_path("files/laspy/simple.copc.laz"), tmp_path / "a.copc.laz"
    cloud = tso.io.read(source)
    tso.io.write(path, {"classification": cloud["intensity"] % 200}, like=source)
    with laspy.CopcReader.open(source) as old, laspy.CopcReader.open(path) as new:
        for level in (0, 1, None):
            before, after = old.query(level=level), new.query(level=level)
            np.testing.assert_array_equal(after.X, before.X)
            np.testing.assert_array_equal(after.classification, before.intensity % 200)
    few = {name: values[:9] for name, values in cloud.items()}
    with pytest.raises(ValueError, match=r"a\.copc\.laz.*plain LAZ"):
        tso.io.write(path, few, like=source)
    assert_same_fields(tso.io.read(path), {"points": cloud["points"]})
    tso.io.write(tmp_path / "a.laz", few, like=source)
    assert_same_fields(tso.io.read(tmp_path / "a.laz"), {"points": few["points"]})


@pytest.mark.parametrize(("point_format", "largest"), [(3, 31), (6, 255)])
def test_a_class_that_does_not_fit_leaves_the_old_file(point_format, largest, tmp_path):
    las, path = laspy.create(point_format=point_format), tmp_path / "a.las"
    las.x, las.y, las.z, las.withheld = [1, 2], [3, 4], [5, 6], [1, 0]
    las.write(path)
    tso.io.write(path, {"classification": [0, largest]}, like=path)
    for unfit in (largest + 1, -1, 1.5, np.nan):
        with pytest.raises(
            ValueError, match=f"format {point_format}, `classification` .* {largest}"
        ):
            tso.io.write(path, {"classification": [0, unfit]}, like=path)
    assert_same_fields(tso.io.read(path), {"classification": [0, largest], "withheld": [1, 0]})
    assert os.listdir(tmp_path) == ["a.las"]


@pytest.mark.parametrize("name", ["a.laz", "a.ply", "a.pcd", "a.npy"])
@pytest.mark.parametrize("like", ["b.las", "b.ply", "b.pcd", "b.bin", "b.npy"])
def test_like_gives_the_fields_that_the_cloud_lacks(name, like, tmp_path):
    tso.io.write(tmp_path / like, small_cloud())
    tso.io.write(tmp_path / name, {"classification": [2] * 300}, like=tmp_path / like)
    read = tso.io.read(tmp_path / name)
    np.testing.assert_allclose(read["points"], small_cloud()["points"], 0, 1e-7)
    assert_same_fields(read, {"intensity": small_cloud()["intensity"], "classification": 2})


@pytest.mark.parametrize(
    ("name", "cloud", "message"),
    [
        ("a.las", {"points": [[np.nan, 0, 0]]}, "must be finite"),
        ("a.las", {"intensity": [1]}, "needs `points`"),
        ("a.ply", {"points": [[1, 2]]}, r"\[P, 3\]"),
        ("a.ply", {"points": [[1, 2, 3]], "id": [2**40]}, "cannot hold"),
        ("a.pcd", {"points": [[1, 2, 3]], "intensity": [1, 2]}, "a row for each point"),
        ("a.bin", {"points": [[1, 2, 3]], "classification": [1]}, "classification"),
        ("a.bin", {"points": [[512000.25, 5400000.2, 3]]}, "would move points by 0.2"),
        ("a.ply", {"points": [[1, 2, 3]], "a\nend_header": [1]}, "one word"),
        ("a.pcd", {"points": [[1, 2, 3]], "two words": [1]}, "one word"),
        ("a.las", {"points": [[1, 2, 3]], "n" * 33: [1]}, "1 to 32 letters"),
    ],
)
def test_what_a_file_cannot_hold_is_named(name, cloud, message, tmp_path):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        tso.io.write(tmp_path / name, cloud)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("width", [3, 5, 6])
def test_a_bin_needs_its_columns_unless_it_has_kittis_form(width, tmp_path, rng):
    rows, path = rng.uniform(-50, 50, (40, width)).astype(np.float32), tmp_path / "a.bin"
    rows.tofile(path)
    with pytest.raises(ValueError, match=r"a\.bin: it does not have KITTI's form.*`columns`"):
        tso.io.read(path)
    cloud = tso.io.read(path, columns=width)
    assert list(cloud) == ["points", "intensity", "column_4", "column_5"][: width - 2]
    np.testing.assert_array_equal(np.column_stack(list(cloud.values())), rows)
    tso.io.write(tmp_path / "b.bin", cloud, like=path, columns=width)
    assert (tmp_path / "b.bin").read_bytes() == path.read_bytes()
    named = tso.io.read(path, columns=["z", "y", "x", "red", "green", "blue"][:width])
    np.testing.assert_array_equal(named["points"], rows[:, 2::-1])
