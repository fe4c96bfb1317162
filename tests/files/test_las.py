"""LAS and LAZ files that are odd or damaged."""

import errno
import io
import multiprocessing
import signal
from pathlib import Path

import laspy
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import data_path, needs_data
from tests.helpers.las_files import geo_keys, patch, write_las
from tf_sparse_ops.io.files import open_file
from tf_sparse_ops.io.las import laz

LEGACY_COUNT_AT, COUNT_AT = 107, 247
FOOT, US_FOOT = 0.3048, 1200 / 3937
FORMS = [("a.las", "1.2", 1), ("a.laz", "1.2", 3), ("a.las", "1.4", 6), ("a.laz", "1.4", 7)]
every_form = pytest.mark.parametrize(("name", "version", "point_format"), FORMS)


def scan(count=500, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "points": rng.integers(0, 9000, (count, 3)) / 100 + np.array([512_000, 5_400_000, 300]),
        "intensity": rng.integers(0, 4000, count),
    }


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_las_1_4_with_only_its_legacy_count(name, tmp_path):
    path = write_las(tmp_path / name, scan(), point_format=1)
    patch(path, COUNT_AT, "<Q", 0)
    patch(path, LEGACY_COUNT_AT, "<I", 500)
    tso.io.write(path, {"classification": [2] * 500}, like=path)
    np.testing.assert_allclose(tso.io.read(path)["points"], scan()["points"], 0, 1e-6)


@every_form
@pytest.mark.parametrize("declared", [0, 1, 499, 501, 60_000])
def test_a_wrong_count_is_refused(name, version, point_format, declared, tmp_path):
    path = write_las(tmp_path / name, scan(), None, version, point_format)
    patch(path, *((COUNT_AT, "<Q") if version == "1.4" else (LEGACY_COUNT_AT, "<I")), declared)
    with pytest.raises(ValueError, match=f"{name}: .*(damaged|cut short)"):
        open_file(path)


@every_form
def test_many_chunks_in_pieces_of_any_size(name, version, point_format, tmp_path):
    cloud = scan(100_001)
    path = write_las(tmp_path / name, cloud, None, version, point_format)
    pieces = [chunk["intensity"] for chunk in tso.io.read_chunks(path, 33_333)]
    np.testing.assert_array_equal(np.concatenate(pieces), cloud["intensity"])
    for copy in (tmp_path / "b.las", tmp_path / "b.laz"):
        tso.io.write(copy, {"user_data": cloud["intensity"] % 256}, like=path)
        np.testing.assert_array_equal(laspy.read(copy).user_data, cloud["intensity"] % 256)


@every_form
def test_other_points_get_true_totals(name, version, point_format, tmp_path):
    like, cloud = write_las(tmp_path / name, scan(), None, version, point_format), scan(30, 1)
    tso.io.write(like, {**cloud, "return_number": [1, 2, 2] * 10}, like=like)
    header = laspy.read(like).header
    assert (header.point_count, *header.number_of_points_by_return[:3]) == (30, 10, 20, 0)
    ends = cloud["points"].min(0), cloud["points"].max(0)
    np.testing.assert_allclose((header.mins, header.maxs), ends, 0, 1e-6)


@every_form
def test_damage_to_the_layout_gives_the_same_points_or_an_error(
    name, version, point_format, tmp_path, rng
):
    path = write_las(tmp_path / name, scan(), None, version, point_format)
    whole, expected = path.read_bytes(), tso.io.read(path)["points"]
    start = laspy.open(path).header.offset_to_point_data
    # Nothing could show that a scale, an offset or a plain point is not as it was meant.
    places = [*range(100, 104), *range(107, 131), *range(227, start)]
    if name.endswith(".laz"):
        places += [*range(start, start + 8), *range(len(whole) - 14, len(whole))]
    for place in rng.choice(places, 150):
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            points = tso.io.read(path)["points"]
        except ValueError as error:
            assert name in str(error)
        else:
            np.testing.assert_array_equal(points, expected, err_msg=f"byte {place}")


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 7)])
def test_damage_to_compressed_positions_is_refused(version, point_format, tmp_path, rng):
    path = write_las(tmp_path / "a.laz", scan(3000), None, version, point_format)
    whole = path.read_bytes()
    for place in rng.integers(1000, 9000, 20):
        path.write_bytes(whole[:place] + bytes(16) + whole[place + 16 :])
        with pytest.raises(ValueError, match="damaged"):
            tso.io.read(path)


def test_zeros_in_place_of_points_are_refused(tmp_path):
    tso.io.write(tmp_path / "a.las", {"points": [[0, 0, 0], [-1, -1, -1], [1, 1, 1]]})
    assert len(tso.io.read(tmp_path / "a.las")["points"]) == 3
    path = write_las(tmp_path / "a.las", scan())
    patch(path, 100 * 30 + 375, "300s", b"")
    patch(path, 155, "<d", 0.0)
    with pytest.raises(ValueError, match="all zeros"):
        tso.io.read(path)


def test_a_waveform_file_is_copied_with_its_points(tmp_path):
    like = write_las(tmp_path / "a.las", scan(), point_format=9)
    (tmp_path / "a.wdp").write_bytes(b"waveforms")
    for name in ("b.laz", "a.las"):
        tso.io.write(tmp_path / name, {"classification": [2] * 500}, like=like)
        assert (tmp_path / name).with_suffix(".wdp").read_bytes() == b"waveforms"


@needs_data
def test_the_oldest_compressor_and_a_second_record_of_fields():
    old = tso.io.read(data_path("more_files/pdal/simple-laszip-compressor-version-1.2r0.laz"))
    plain = tso.io.read(data_path("files/laspy/simple.las"))
    assert all(np.array_equal(old[name], plain[name]) for name in plain)
    fields = tso.io.read(data_path("more_files/laspy/append-bug.laz"))
    assert list(fields)[-2:] == ["deviation", "confidence"]


def copy_and_count(path):
    tso.io.write(path, {"classification": np.full(120_000, 2)}, like=path)
    assert tso.io.read(path)["classification"].sum() == 240_000


def test_a_forked_child_reads_and_writes_laz_after_its_parent(tmp_path):
    path = write_las(tmp_path / "a.laz", scan(120_000))
    copy_and_count(path)
    child = multiprocessing.get_context("fork").Process(target=copy_and_count, args=[path])
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_ctrl_c_and_a_full_disk_stay_what_they_are(tmp_path, monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, data):
            if self.tell() > 400:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    path = write_las(tmp_path / "a.laz", scan())
    before, real_open, real_kind = path.read_bytes(), Path.open, laz.lazrs.ParLasZipCompressor
    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(
            Path, "open", lambda p, mode: FullDisk() if "w" in mode else real_open(p, mode)
        )
        tso.io.write(path, {"classification": [2] * 500}, like=path)

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return real_kind(*arguments)

    monkeypatch.setattr(laz.lazrs, "ParLasZipCompressor", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tso.io.write(path, {"classification": [2] * 500}, like=path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def system_of(tmp_path, crs=None, version="1.4", **keys):
    records = [geo_keys(**keys)] if keys else []
    form = version, 6 if version == "1.4" else 1
    return open_file(write_las(tmp_path / "a.las", scan(9), crs, *form, records=records)).system()


@pytest.mark.parametrize(
    ("stated", "metres"),
    [
        ({"crs": "EPSG:2154"}, (1, 1)),
        ({"crs": "EPSG:2994"}, (FOOT, FOOT)),
        ({"crs": "EPSG:2994", "version": "1.2"}, (FOOT, FOOT)),
        ({"crs": "EPSG:26910+6360"}, (1, US_FOOT)),
        ({"crs": "EPSG:2263+5703"}, (US_FOOT, 1)),
        ({"crs": "EPSG:26910", "k4099": 9002}, (1, FOOT)),
        ({"crs": "EPSG:3857"}, (np.cos(np.radians(44)), 1)),
        ({"version": "1.2", "k3072": 26995, "k3076": 9003}, (US_FOOT, US_FOOT)),
        ({"version": "1.2", "k3072": 26910, "k4096": 6360}, (1, US_FOOT)),
        ({"version": "1.2", "k1024": 1, "k3072": 32767, "k3076": 9002, "k4099": 9001}, (FOOT, 1)),
    ],
)
def test_units(stated, metres, tmp_path):
    system = system_of(tmp_path, **stated)
    assert (system.metres, system.fault) == (pytest.approx(metres, rel=1e-12), None)


@pytest.mark.parametrize(
    ("stated", "fault"),
    [
        ({"crs": "EPSG:4326"}, "degrees"),
        ({"crs": "EPSG:4269+5703"}, "degrees"),
        ({"crs": "EPSG:4326", "version": "1.2"}, "degrees"),
        ({"crs": "EPSG:4978"}, "centre"),
        ({"crs": "EPSG:2154+5715"}, "depth"),
        ({"version": "1.2", "k3072": 2154, "k4096": 5715}, "depth"),
    ],
)
def test_positions_that_are_no_lengths(stated, fault, tmp_path):
    assert fault in system_of(tmp_path, **stated).fault


def test_two_records_that_disagree(tmp_path):
    assert system_of(tmp_path, "EPSG:32118", k3072=2263).metres == (1, 1)
    patch(tmp_path / "a.las", 6, "<H", 0)  # The header no longer says that the WKT decides.
    assert "different units" in open_file(tmp_path / "a.las").system().fault


def test_one_projection_has_many_spellings(tmp_path):
    forms = [("EPSG:32632",), ("EPSG:32632", "1.2"), ("EPSG:25832+7837",), ("EPSG:32633",)]
    *alike, other = (system_of(tmp_path, *form).projection for form in forms)
    assert len(set(alike)) == 1
    assert other not in alike
    assert system_of(tmp_path) is None
