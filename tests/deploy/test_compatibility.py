"""What earlier versions wrote still opens, and gives the same results."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2

import tf_sparse_ops as tso
from tests.deploy.record_release import RELEASES, record, recorded_releases, require_complete
from tests.deploy.signatures import breaking_changes
from tests.gpu.registry import op_signatures
from tests.helpers import assert_close, assert_equal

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
    check_signatures(folder)


def test_a_release_is_never_recorded_over(tmp_path):
    with pytest.raises(FileExistsError, match="Raise the version"):
        record(tmp_path)


def test_a_recording_that_lacks_a_layer_or_an_op_is_refused():
    with pytest.raises(ValueError, match=r"layers \[.*'MaxPool'.*ops \[.*'Pool'"):
        require_complete(RELEASES / "0.1.0")
