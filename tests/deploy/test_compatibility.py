"""What earlier versions wrote still opens, and gives the same results."""

import json
import re
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

import tf_sparse_ops as tso
from tests.deploy.record_release import RELEASES
from tests.every_op import OPS
from tests.gpu.registry import op_signatures
from tests.helpers import assert_close

FOLDERS = sorted(RELEASES.iterdir())
every_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def check(function, path):
    points, features, *expected = np.load(path).values()
    for actual, values in zip(tf.nest.flatten(function(points, features)), expected, strict=True):
        assert_close(actual, values)


@every_release
def test_the_keras_file(folder):
    model = keras.saving.load_model(folder / "model.keras")
    check(lambda *inputs: model(list(inputs)), folder / "model.npz")


@every_release
def test_the_saved_model(folder):
    loaded = tf.saved_model.load(folder / "saved_model")
    check(loaded.serve, folder / "saved_model.npz")


@every_release
def test_ops_have_only_gained_attributes_and_optional_inputs(folder):
    today = op_signatures()
    recorded = text_format.Parse((folder / "ops.pbtxt").read_text(), type(today)())
    for old in recorded.op:
        [new] = [op for op in today.op if op.name == old.name]
        assert new.output_arg == old.output_arg
        assert new.input_arg[: len(old.input_arg)] == old.input_arg[:]
        attrs = {attr.name: attr for attr in new.attr}
        for added in new.input_arg[len(old.input_arg) :]:
            assert attrs[added.number_attr].default_value.i == 0
        assert [attrs.pop(attr.name) for attr in old.attr] == old.attr[:]
        assert all(attr.HasField("default_value") for attr in attrs.values())
        assert not new.is_stateful


def test_the_newest_files_use_every_layer_and_op():
    config = zipfile.ZipFile(FOLDERS[-1] / "model.keras").read("config.json")
    layers = set(re.findall(r"tf_sparse_ops>(\w+)", json.dumps(json.loads(config))))
    assert layers == {*tso.layers.__all__, *tso.models.__all__} - {"GridInput"}
    graph = (FOLDERS[-1] / "saved_model" / "saved_model.pb").read_bytes()
    assert [op for op in OPS if f"SparseOps>{op}".encode() not in graph] == []
