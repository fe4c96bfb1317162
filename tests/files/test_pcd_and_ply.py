"""The two formats with a text header. Seeded random files come from writers of the tests' own."""

import struct

import lzf
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import data_path, needs_data

TYPES = ["f4", "f8", "u1", "u2", "u4", "i1", "i2", "i4"]
PLY_TYPES = dict(zip(TYPES, "float double uchar ushort uint char short int".split(), strict=True))  # noqa: SIM905
NAMES = ["Roughness_(0.5)", "nx.1", "label", "Scan-Angle", "t[0]", "rgb_"]
ENCODINGS = {
    "pcd": ["ascii", "binary", "binary_compressed"],
    "ply": ["ascii", "binary_little_endian", "binary_big_endian"],
}
every_encoding = pytest.mark.parametrize(
    ("suffix", "encoding"), [(suffix, e) for suffix, own in ENCODINGS.items() for e in own]
)


def random_fields(rng, count, widths):
    """No value is 0, since bytes of zero at the end of a file count as padding."""
    names = ["x", "y", "z", *rng.choice(NAMES, rng.integers(4), replace=False)]
    fields = {}
    for name in rng.permutation(names):
        width = 1 if name in "xyz" else rng.choice(widths)
        dtype = np.dtype(rng.choice(TYPES))
        values = rng.integers(1, 100, (count, width)) / (8 if dtype.kind == "f" else 1)
        fields[str(name)] = values.astype(dtype)
    return fields


def as_text(rows, rng):
    gap, ending = rng.choice([" ", "\t", "  "]), rng.choice(["\n", "\r\n", " \n"])
    return "".join(gap.join(str(v) for part in row for v in part) + ending for row in rows).encode()


def random_pcd(rng, count, encoding):
    fields = random_fields(rng, count, [1, 1, 2, 5])
    declared = list(fields.items())
    for name, width in (("_", 3), ("_", 1), ("absent", 0)):
        if rng.random() < 0.3:
            declared.insert(rng.integers(len(declared)), (name, np.ones((count, width), "u1")))
    lines = {
        "VERSION": [".7"],
        "FIELDS": [name for name, _ in declared],
        "SIZE": [values.itemsize for _, values in declared],
        "TYPE": [values.dtype.kind.upper() for _, values in declared],
        "COUNT": [values.shape[1] for _, values in declared],
        "WIDTH": [count],
        "HEIGHT": [1],
        "POINTS": [count],
        "DATA": [encoding],
    }
    if set(lines["COUNT"]) == {1} and rng.random() < 0.5:
        del lines["COUNT"]
    header = "# Forêt\n" + "".join(" ".join(map(str, [k, *v])) + "\n" for k, v in lines.items())
    rows = list(zip(*(values for _, values in declared), strict=True))
    if encoding == "ascii":
        body = as_text(rows, rng)
    elif encoding == "binary":
        body = b"".join(part.tobytes() for row in rows for part in row)
    else:
        data = b"".join(values.tobytes() for values in fields.values())
        block = lzf.compress(data, 2 * len(data) + 99) if data else b""
        body = struct.pack("<II", len(block), len(data)) + block
    return header.encode(), body, fields


def random_ply(rng, count, encoding):
    fields = random_fields(rng, count, [1])
    properties = [f"{PLY_TYPES[v.dtype.str[1:]]} {name}" for name, v in fields.items()]
    points = [list(row) for row in zip(*fields.values(), strict=True)]

    def some_list():
        length = rng.choice([3, 3, 3, 4])
        return [np.uint8([length]), rng.integers(0, count, length, np.int32)]

    if rng.random() < 0.3:
        properties.insert(1, "list uchar int views")
        points = [[row[0], *some_list(), *row[1:]] for row in points]
    elements = [("vertex", properties, points)]
    if rng.random() < 0.5:
        faces = [some_list() for _ in range(2 * count)]
        elements.insert(rng.integers(2), ("face", ["list uchar int vertex_indices"], faces))
    header = f"ply\nformat {encoding} 1.0\ncomment Forêt d'Écouves \n"
    for name, own, rows in elements:
        header += f"element {name} {len(rows)}\n" + "".join(f"property {p}\n" for p in own)
    rows = [row for _, _, own in elements for row in own]
    order = ">" if "big" in encoding else "<"
    body = b"".join(p.astype(p.dtype.newbyteorder(order)).tobytes() for row in rows for p in row)
    return (
        f"{header}end_header\n".encode(),
        as_text(rows, rng) if encoding == "ascii" else body,
        fields,
    )


def random_files(suffix, encoding, counts):
    make = random_pcd if suffix == "pcd" else random_ply
    return (make(np.random.default_rng(seed), n, encoding) for seed, n in enumerate(counts))


def assert_holds(path, fields):
    expected = {name.lower(): v[:, 0] if v.shape[1] == 1 else v for name, v in fields.items()}
    expected["points"] = np.stack([expected.pop(axis) for axis in "xyz"], 1)
    cloud = tso.io.read(path)
    assert cloud.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(cloud[name], values, err_msg=name, strict=False)


@every_encoding
def test_any_file_is_read_and_copied(suffix, encoding, tmp_path):
    path, copy = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    for header, body, fields in random_files(suffix, encoding, [0, 1, 2, 17] * 12):
        path.write_bytes(header + body)
        assert_holds(path, fields)
        cloud = tso.io.read(path)
        tso.io.write(copy, cloud, like=path)
        assert copy.read_bytes() == header + body

        marks = np.arange(len(fields["x"]), dtype=np.int16)
        tso.io.write(copy, {"points": cloud["points"] + 1, "mark": marks}, like=path)
        assert_holds(copy, fields | {a: fields[a] + 1 for a in "xyz"} | {"mark": marks[:, None]})
        assert "Forêt".encode() in copy.read_bytes()

        tso.io.write(copy, {name: values[:1] for name, values in cloud.items()}, like=path)
        assert_holds(copy, {name: values[:1] for name, values in fields.items()})


@every_encoding
def test_a_damaged_file_gives_an_error_or_the_same_points(suffix, encoding, tmp_path, rng):
    path, refusals = tmp_path / f"a.{suffix}", 0
    # With only a point or two, damage can turn a file into another that is sound.
    for header, body, fields in random_files(suffix, encoding, range(15, 40)):
        count, lines = len(fields["x"]), header.splitlines(keepends=True)
        # A cut inside the last number of a text cannot be seen.
        safe_end = len(header + body.rstrip()) - 8 if encoding == "ascii" else len(header + body)
        damaged = [(header + body)[:size] for size in rng.integers(1, safe_end, 6)]
        for wrong in {0, count // 2, count + 1, 2 * count} - {count}:
            for keys in ([b"POINTS"], [b"WIDTH"], [b"POINTS", b"WIDTH"], [b"vertex"]):
                text = header
                for key in keys:
                    text = text.replace(b"%s %d\n" % (key, count), b"%s %d\n" % (key, wrong))
                damaged.append(text + body)
        for number in range(len(lines)):
            damaged.append(b"".join(lines[: number + 1] + lines[number:]) + body)
            # Without these lines a header still describes points, and may fit the bytes.
            if not lines[number].startswith((b"TYPE", b"SIZE", b"property")):
                damaged.append(b"".join(lines[:number] + lines[number + 1 :]) + body)
        damaged.append(header + body + (body if encoding != "binary_compressed" else b""))
        for content in damaged:
            path.write_bytes(content)
            try:
                points = tso.io.read(path)["points"]
            except ValueError as error:
                assert path.name in str(error)
                refusals += 1
            else:
                expected = np.hstack([fields[axis] for axis in "xyz"])
                np.testing.assert_array_equal(points, expected, err_msg=repr(content))
    assert refusals > 400


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.pcd", "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nPOINTS 1\nDATA ascii\n"),
        (
            "a.ply",
            "ply\nformat ascii 1.0\nelement vertex 1\n"
            "property float x\nproperty float y\nproperty float z\nend_header\n",
        ),
    ],
)
def test_text_keeps_its_digits_though_it_declares_float(name, header, tmp_path):
    path = tmp_path / name
    path.write_text(header + "289814.150\t4320978.61 170.76\n")
    assert tso.io.read(path)["points"].tolist() == [[289814.15, 4320978.61, 170.76]]
    tso.io.write(path, {"points": [[289814.15, 4320978.62, 170.76]], "label": [2]}, like=path)
    assert path.read_text().endswith("\n289814.150\t4320978.62 170.76 2\n")


def test_a_wide_field_makes_a_count_line(tmp_path):
    path = tmp_path / "a.pcd"
    path.write_text("FIELDS x y z\nWIDTH 1\nDATA ascii\n1 2 3\n")
    tso.io.write(path, {"pair": np.uint8([[4, 5]])}, like=path)
    assert path.read_text() == (
        "FIELDS x y z pair\nSIZE 4 4 4 1\nTYPE F F F U\nCOUNT 1 1 1 2\nWIDTH 1\nDATA ascii\n"
        "1 2 3 4 5\n"
    )


@needs_data
def test_pcls_descriptors_are_one_field():
    path = data_path("more_files/pcl/brisk_descriptors_gt.pcd")
    block = path.read_bytes().partition(b"binary_compressed\n")[2]
    size, whole = struct.unpack_from("<II", block)
    last_field = lzf.decompress(block[8 : 8 + size], whole)[-1534 * 64 :]
    descriptors = tso.io.read(path)["brisk_descriptor512"]
    assert (descriptors.shape, descriptors.tobytes()) == ((1534, 64), last_field)
