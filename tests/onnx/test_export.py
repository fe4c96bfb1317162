"""What `tso.export_onnx` writes, and what it refuses."""

import sys

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import run_forked
from tests.onnx.runtimes import check_file, check_model

L = tso.layers


def small(head=lambda x: x):
    # The names are in no order, to show that nothing sorts them.
    inputs = [
        keras.Input((None, 3), dtype="float64", name="xyz"),
        keras.Input((None, 2), name="colour"),
    ]
    grid, site = L.Voxelize(0.5)(*inputs)
    return keras.Model(inputs, head(L.ToPoints(name="scores")(L.Linear(3)(grid), site)))


def ends_of(path):
    graph = onnx.load(path).graph
    return [end.name for end in graph.input], [end.name for end in graph.output]


def test_keras_export_gives_the_same_checked_file_with_open_sizes(tmp_path):
    model, paths = small(), [tmp_path / "new folder" / name for name in ("ours.onnx", "keras.onnx")]
    tso.export_onnx(model, paths[0])
    model.export(paths[1], format="onnx", verbose=False)
    assert ends_of(paths[0]) == ends_of(paths[1]) == (["xyz", "colour"], ["scores"])
    onnx.checker.check_model(paths[1], full_check=True)
    graph = onnx.load(paths[1]).graph
    for end, last in zip([*graph.input, *graph.output], (3, 2, 3), strict=True):
        assert [size.dim_value for size in end.type.tensor_type.shape.dim] == [0, 0, last]
    with pytest.raises(TypeError, match="opset_version"):
        model.export(paths[1], format="onnx", opset_version=13)


def test_dicts_keep_their_keys_and_their_order(tmp_path, rng):
    points, features = keras.Input((None, 3)), keras.Input((None, 3))
    grid, site = L.Voxelize(0.5)(points, features)
    model = keras.Model({"z": points, "a": features}, {"site": site, "means": L.GlobalPool()(grid)})
    tso.export_onnx(model, tmp_path / "model.onnx")
    assert ends_of(tmp_path / "model.onnx") == (["z", "a"], ["site", "means"])
    inputs = dict(zip("za", rng.random((2, 1, 9, 3), np.float32), strict=True))
    expected = model(inputs)
    check_file(
        (tmp_path / "model.onnx").read_bytes(),
        [inputs.values()],
        [[expected["site"], expected["means"]]],
    )


def test_a_network_on_a_grid_by_itself_and_in_a_sequential(tmp_path, rng):
    grid, _ = tso.voxelize(rng.random((50, 2)), None, 0.2)
    for model in (tso.models.UNet([2, 2], blocks=1), keras.Sequential([L.SubmanifoldConv(2, 3)])):
        expected = model(grid)
        tso.export_onnx(model, tmp_path / "model.onnx")
        keys = ["features", "coords", "shape"]
        assert ends_of(tmp_path / "model.onnx") == (keys, [f"output_{key}" for key in keys])
        check_file(
            (tmp_path / "model.onnx").read_bytes(),
            [[grid[k] for k in keys]],
            [[expected[k] for k in keys]],
        )


class Centres(keras.Model):
    """It has none of our layers, and calls our functions."""

    def call(self, points):
        return tso.global_pool(tso.voxelize(points, points, 0.5)[0])


def test_a_subclassed_model_needs_a_signature(tmp_path, rng):
    model, points = Centres(), rng.random((2, 9, 3), np.float32)
    with pytest.raises(ValueError, match="no weights yet"):
        tso.export_onnx(model, tmp_path / "model.onnx")
    model(points)
    with pytest.raises(ValueError, match="Pass `input_signature`"):
        model.export(tmp_path / "model.onnx", format="onnx")
    signature = [tf.TensorSpec([None, None, 3], name="cloud")]
    check_model(model, tmp_path / "model.onnx", [points[:1, :4]], input_signature=signature)
    assert ends_of(tmp_path / "model.onnx") == (["cloud"], ["output"])


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (
            lambda: keras.layers.Lambda(tf.math.lgamma, name="mine"),
            "op Lgamma in the layer 'mine' has no",
        ),
        (
            lambda: keras.layers.Conv1D(2, 3, dtype="float64", name="mine_1"),
            "Conv2D in the layer 'mine_1'.*float64",
        ),
        (lambda: keras.Sequential([keras.layers.GRU(2, name="mine")]), "in the layer 'mine'"),
        (
            lambda: keras.layers.Lambda(lambda x: x + tf.random.normal([3]), name="mine"),
            "op RandomStandardNormal in the layer 'mine'",
        ),
    ],
)
def test_an_op_that_cannot_be_translated_is_named_and_the_old_file_stays(layer, message, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match=message):
        tso.export_onnx(small(layer()), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def write_half(file, contents):
        file.write_text("half")
        raise OSError("No space left on device")

    path = tmp_path / "model.onnx"
    path.write_bytes(b"old")
    monkeypatch.setattr(type(path), "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        tso.export_onnx(small(), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "model.onnx").touch(0o600)
    tso.export_onnx(small(), tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").stat().st_mode & 0o777 == 0o600


def test_mistakes_are_named(tmp_path, monkeypatch):
    ragged = keras.Input((None, 3), ragged=True)
    with pytest.raises(ValueError, match="pad the points with NaN"):
        tso.export_onnx(
            keras.Model(ragged, L.GlobalPool()(L.Voxelize(1)(ragged)[0])), tmp_path / "a.onnx"
        )
    with pytest.raises(IsADirectoryError, match="Name the file"):
        tso.export_onnx(small(), tmp_path)
    with pytest.raises(ValueError, match=r"`runtime`.*onnxruntime.*onnx"):
        tso.library_path("onnx")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="extra `onnx`"):
        tso.export_onnx(small(), tmp_path / "a.onnx")


@pytest.mark.slow
def test_exporting_never_loads_the_runtime_which_would_send_telemetry(tmp_path):
    program = "from tests.onnx.test_export import *; tso.export_onnx(small(), sys.argv[1])"
    program += "; print(*sys.modules)"
    assert "onnxruntime" not in run_forked("-c", program, tmp_path / "model.onnx").split()
