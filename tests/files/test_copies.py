"""A copy differs from its source only in the fields that were asked for."""

import json
import os
import re
import shutil
import subprocess

import laspy
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import data_path, needs_data
from tests.helpers.las_files import parts_of

pytestmark = needs_data
HAVE_NO_Z = ("sized_dims.ply", "unsized_dims.ply")
# Neither laspy nor PDAL reads the first file. PDAL reads no point format with waveforms.
BEFORE_CHUNKS, WAVEFORMS = "simple-laszip-compressor-version-1.2r0.laz", (4, 5, 9, 10)


def real_files(*suffixes):
    found = [*data_path("files").glob("*/*"), *data_path("more_files").glob("*/*")]
    chosen = [path for path in sorted(found) if path.suffix in suffixes]
    assert len(chosen) >= 5
    return [path for path in chosen if path.name not in HAVE_NO_Z]


def new_fields(source):
    count = len(next(iter(tso.io.read(source).values())))
    return {
        "classification": (np.arange(count) % 7).astype(np.uint8),
        "sureness": np.linspace(0, 1, count, dtype=np.float32),
    }


def test_writing_what_was_read_gives_the_very_bytes(tmp_path):
    for source in real_files(".las", ".laz", ".ply", ".pcd"):
        tso.io.write(tmp_path / source.name, tso.io.read(source), like=source)
        assert (tmp_path / source.name).read_bytes() == source.read_bytes(), source


def test_in_plain_las_only_the_bits_of_the_class_change(tmp_path):
    for source in real_files(".las"):
        classes, expected = new_fields(source)["classification"], bytearray(source.read_bytes())
        header = laspy.open(source).header
        place, flags = (16, 0) if header.point_format.id >= 6 else (15, 0xE0)
        points = np.frombuffer(expected, np.uint8)[header.offset_to_point_data :]
        column = points[place :: header.point_format.size][: len(classes)]
        column[:] = column & flags | classes
        tso.io.write(tmp_path / source.name, {"classification": classes}, like=source)
        assert (tmp_path / source.name).read_bytes() == expected, source


def test_in_laz_every_record_stays_and_the_old_classes_restore_the_file(tmp_path):
    for source in real_files(".laz"):
        path, classes = tmp_path / source.name, new_fields(source)["classification"]
        tso.io.write(path, {"classification": classes}, like=source)
        (old_header, *old_records), (header, *records) = parts_of(source), parts_of(path)
        # Between these two is the place of the records after the points.
        assert (header[:235], header[243:]) == (old_header[:235], old_header[243:]), source
        for old, new in zip(old_records, records, strict=True):
            assert [r for r in new if r[2:6] != b"copc"] == [r for r in old if r[2:6] != b"copc"]
        if source.name != BEFORE_CHUNKS:
            expected = laspy.read(source)
            expected.classification = classes
            assert laspy.read(path).points.array.tobytes() == expected.points.array.tobytes()
        tso.io.write(path, {"classification": tso.io.read(source)["classification"]}, like=path)
        assert path.read_bytes() == source.read_bytes(), source


def test_a_new_field_leaves_the_others_and_their_records(tmp_path):
    for source in real_files(".las", ".laz"):
        path, fields = tmp_path / source.name, new_fields(source)
        tso.io.write(path, fields, like=source)
        after = tso.io.read(path)
        for name, values in (tso.io.read(source) | fields).items():
            np.testing.assert_array_equal(after[name], values, err_msg=f"{source}: {name}")
        np.testing.assert_array_equal(laspy.read(path)["sureness"], fields["sureness"])
        may_change = (b"LASF_Spec".ljust(16, b"\0") + b"\4\0", b"laszip", b"copc")
        old, new = (
            [r for part in parts_of(file)[1:] for r in part if not r[2:].startswith(may_change)]
            for file in (source, path)
        )
        assert new == old, source


def test_ply_and_pcd_only_gain_the_new_fields(tmp_path):
    for source in real_files(".ply", ".pcd"):
        path, before = tmp_path / source.name, tso.io.read(source)
        count = len(next(iter(before.values())))
        tso.io.write(path, {"mark": np.full(count, 77, np.uint8)}, like=source)
        after = tso.io.read(path)
        assert list(after) == [*before, "mark"]
        assert all(after[name].tobytes() == before[name].tobytes() for name in before), source
        assert np.all(after["mark"] == 77)
        old, new = source.read_bytes(), path.read_bytes()
        if b"ascii" in old[:400]:
            # Without the new words, the text is the old one.
            new = new.replace(b"property uchar mark\n", b"")
            new = re.sub(rb"(?m)^((?:FIELDS|SIZE|TYPE|COUNT) .*) \w+(\r?)$", rb"\1\2", new)
            assert re.sub(rb"(?m) 77(\s*)$", rb"\1", new) == old, source


def test_a_copc_file_that_gains_a_field_keeps_an_index_that_works(tmp_path):
    for source in (path for path in real_files(".laz") if ".copc" in path.name):
        path, heights = tmp_path / source.name, np.float32(tso.io.read(source)["points"][:, 2])
        tso.io.write(path, {"height": heights}, like=source)
        with laspy.CopcReader.open(source) as old, laspy.CopcReader.open(path) as new:
            for level in (0, 1, None):
                before, after = old.query(level=level), new.query(level=level)
                np.testing.assert_array_equal(after["height"], np.float32(before.z))


@pytest.mark.slow
def test_pdal_reads_the_las_copies(tmp_path):
    if not shutil.which("pdal"):
        assert not os.environ.get("TFSO_REQUIRE_PDAL"), "pdal is missing"
        pytest.skip("pdal is not installed")
    for source in real_files(".las", ".laz"):
        fields = new_fields(source)
        has_waveforms = source.read_bytes()[104] & 0x3F in WAVEFORMS
        if has_waveforms or source.name == BEFORE_CHUNKS or not len(fields["sureness"]):
            continue
        for given in ({"classification": fields["classification"]}, fields):
            path, text = tmp_path / source.name, tmp_path / "read.csv"
            tso.io.write(path, given, like=source)
            order = ",".join(["X", "Y", "Z", "Classification", *list(given)[1:]])
            # Before LAS 1.4, PDAL reads extra fields only on request.
            options = {} if ".copc" in path.name else {"use_eb_vlr": True}
            written = {"order": order, "keep_unspecified": False, "precision": 8}
            stages = [{"filename": str(path), **options}, {"filename": str(text), **written}]
            subprocess.run(
                ["pdal", "pipeline", "-s"], input=json.dumps(stages).encode(), check=True
            )
            found = np.loadtxt(text, delimiter=",", skiprows=1, ndmin=2)
            expected = np.column_stack([tso.io.read(source)["points"], *given.values()])
            if ".copc" in path.name:  # Its nodes are read in any order.
                found, expected = (rows[np.lexsort(rows.T[:3])] for rows in (found, expected))
            np.testing.assert_allclose(found, expected, 0, 1e-6, err_msg=str(source))
