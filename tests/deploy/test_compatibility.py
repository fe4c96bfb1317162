"""What earlier versions wrote still opens, and gives the same results."""

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from google.protobuf import text_format
from packaging.version import Version
from tensorflow.core.framework import op_def_pb2

import tf_sparse_ops as tso
from tests.deploy.record_release import RELEASES, record, recorded_releases, require_complete
from tests.deploy.signatures import breaking_changes
from tests.gpu.registry import op_signatures
from tests.helpers import assert_close, assert_equal
from tests.onnx.runtimes import check_file
from tf_sparse_ops._deploy.onnx.builder import FORMAT

LAST_WITHOUT_ONNX = Version("0.3.0")
every_release = pytest.mark.parametrize("folder", recorded_releases(), ids=lambda path: path.name)


def check_results(function, input_count, path):
    """The file holds the inputs, and then the results that were recorded for them."""
    arrays = list(np.load(path).items())
    results = tf.nest.flatten(function([values for _, values in arrays[:input_count]]))
    for actual, (name, expected) in zip(results, arrays[input_count:], strict=True):
        try:
            if actual.dtype.is_floating:
                assert_close(actual, expected)
            else:
                assert_equal(actual, expected)
        except AssertionError as error:
            error.add_note(f"This is {name!r} in {path}.")
            raise


def check_keras_file(folder):
    model = keras.saving.load_model(folder / "model.keras")
    check_results(model, len(model.inputs), folder / "model.npz")


def check_saved_model(folder):
    loaded = tf.saved_model.load(folder / "saved_model")
    input_count = len(loaded.serve.input_signature)
    check_results(lambda inputs: loaded.serve(*inputs), input_count, folder / "saved_model.npz")


def check_onnx_files(folder):
    for name in ("model", "ops"):
        arrays, contents = np.load(folder / f"{name}.npz"), (folder / f"{name}.onnx").read_bytes()
        inputs = [values for key, values in arrays.items() if key.startswith("input ")]
        check_file(contents, [inputs], [list(arrays.values())[len(inputs) :]])

    # An older library must refuse a node whose op has gained an input or an attribute.
    today = {op.name: _parts_of(op) for op in op_signatures().op}
    recorded = text_format.Parse((folder / "ops.pbtxt").read_text(), op_def_pb2.OpList())
    grown = [op.name for op in recorded.op if today[op.name] != _parts_of(op)]
    nodes = onnx.load(folder / "ops.onnx").graph.node
    [written] = {each.i for node in nodes for each in node.attribute if each.name == "format"}
    assert not grown or written < FORMAT, f"{grown} have changed, so raise FORMAT and kFormat."


def _parts_of(op):
    return [part.name for part in (*op.input_arg, *op.attr)]


def check_signatures(folder):
    today = {op.name: op for op in op_signatures().op}
    recorded = text_format.Parse((folder / "ops.pbtxt").read_text(), op_def_pb2.OpList())
    assert recorded.op
    for old in recorded.op:
        assert old.name in today
        assert list(breaking_changes(old, today[old.name])) == [], old.name


@every_release
def test_the_keras_file(folder):
    check_keras_file(folder)


@every_release
def test_the_saved_model(folder):
    check_saved_model(folder)


@every_release
def test_the_onnx_files(folder):
    if Version(folder.name) > LAST_WITHOUT_ONNX:
        check_onnx_files(folder)
    else:
        assert not list(folder.glob("*.onnx"))


@every_release
def test_ops_have_changed_only_as_tensorflow_allows(folder):
    check_signatures(folder)


def test_this_version_is_the_newest_that_is_recorded():
    assert recorded_releases()[-1].name == tso.__version__, (
        "After raising the version, run `python -m tests.deploy.record_release`."
    )


def test_releases_sort_as_versions(tmp_path):
    versions = ["0.2.0", "0.9.1", "0.10.0", "1.0.0rc1", "1.0.0"]
    for version in versions:
        (tmp_path / version).mkdir()
    assert [folder.name for folder in recorded_releases(tmp_path)] == versions


@pytest.mark.slow
def test_a_release_recorded_today_passes_these_checks(tmp_path):
    folder = tmp_path / "release"
    record(folder)
    check_keras_file(folder)
    check_saved_model(folder)
    check_onnx_files(folder)
    check_signatures(folder)


def test_a_release_is_never_recorded_over(tmp_path):
    with pytest.raises(FileExistsError, match="Raise the version"):
        record(tmp_path)


def test_a_recording_that_lacks_a_layer_or_an_op_is_refused():
    with pytest.raises(ValueError, match=r"layers \[.*'MaxPool'.*ops \[.*'Pool'"):
        require_complete(RELEASES / "0.1.0")
