"""An export that fails leaves the model that was there, and no export harms later native calls."""

import itertools
import resource
import shutil
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, grid_at
from tf_sparse_ops._deploy.portable.replace_model import replacing_model

INPUT = tf.ones([1, 2])


def scaling_by(factor, units=1):
    layer = keras.layers.Dense(units, kernel_initializer=keras.initializers.Constant(factor))
    return keras.Sequential([keras.Input((2,)), layer])


def contents(folder):
    return {
        path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")
    }


@pytest.fixture(scope="module")
def first_export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    tso.export_portable(scaling_by(1), folder, verbose=False)
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra" / "notes.txt").write_text("the user's own")
    return folder


@pytest.fixture
def good(first_export, tmp_path):
    return shutil.copytree(first_export, tmp_path / "model")


class Calls(keras.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def compute_output_shape(self, shape):
        return shape

    def call(self, inputs):
        return self.function(inputs)


def calling(function):
    return keras.Sequential([keras.Input((2,)), Calls(function)])


def test_a_new_model_replaces_the_old_and_nothing_else(good, monkeypatch, capsys):
    monkeypatch.chdir(good)
    names = set(contents(good))
    tso.export_portable(scaling_by(5), ".")
    assert "'.'" in capsys.readouterr().out
    assert set(contents(good)) == names
    assert (good / "assets.extra" / "notes.txt").read_text() == "the user's own"
    loaded = tf.saved_model.load(good)
    assert_close(loaded.serve(INPUT), [[10]])


@pytest.mark.parametrize("name", ["assets", "variables", "debug"])
def test_the_users_files_stay_in_a_folder_that_a_model_may_have_too(name, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / name / "notes.txt").write_text("the user's own")
    tso.export_portable(scaling_by(5), tmp_path, verbose=False)
    assert (tmp_path / name / "notes.txt").read_text() == "the user's own"
    loaded = tf.saved_model.load(tmp_path)
    assert_close(loaded.serve(INPUT), [[10]])


def test_a_refused_export(good, tmp_path):
    native = tf.function(lambda x: tso.concat([x, x], 0), autograph=False)
    model, before = calling(native.get_concrete_function(tf.TensorSpec([None, 2]))), contents(good)
    for folder in (good, tmp_path / "new"):
        with pytest.raises(ValueError, match="traced with this package's ops"):
            tso.export_portable(model, folder, verbose=False)
    assert contents(good) == before
    assert not (tmp_path / "new").exists()


def test_an_export_that_is_interrupted_after_writing(good, monkeypatch):
    model, before = scaling_by(5), contents(good)
    export = model.export

    def interrupted(*args, **kwargs):
        export(*args, **kwargs)
        raise KeyboardInterrupt

    monkeypatch.setattr(model, "export", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tso.export_portable(model, good, verbose=False)
    assert contents(good) == before


def test_an_export_that_runs_out_of_room(good):
    model, before = scaling_by(5, units=2**22), contents(good)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # With this signal ignored, a write past the limit fails as on a full disk.
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        with pytest.raises(tf.errors.OpError, match="File too large"):
            tso.export_portable(model, good, verbose=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(good) == before


@pytest.mark.parametrize("after_the_move", [False, True])
def test_an_interruption_at_any_move_into_place(good, first_export, monkeypatch, after_the_move):
    before, rename = contents(good), tf.io.gfile.rename

    def replace_and_fail_at(failing_move):
        moves = itertools.count()

        def interrupted(source, destination):
            fails = next(moves) == failing_move
            if after_the_move or not fails:
                rename(source, destination)
            # A process that is killed here leaves no graph, or one with its own weights.
            if (good / "saved_model.pb").exists():
                is_new = (good / "saved_model.pb").read_bytes() == b"new"
                assert ((good / "variables" / "variables.index").read_bytes() == b"new") == is_new
            if fails:
                raise KeyboardInterrupt

        monkeypatch.setattr(tf.io.gfile, "rename", interrupted)
        with replacing_model(str(good)) as unfinished:
            folder = shutil.copytree(first_export, good / unfinished)
            shutil.rmtree(folder / "assets.extra")
            (folder / "saved_model.pb").write_bytes(b"new")
            (folder / "variables" / "variables.index").write_bytes(b"new")

    for failing_move in range(8):
        with pytest.raises(KeyboardInterrupt):
            replace_and_fail_at(failing_move)
        assert contents(good) == before
    replace_and_fail_at(8)
    assert (good / "saved_model.pb").read_bytes() == b"new"


@pytest.mark.parametrize("native_first", [False, True])
def test_a_constant_grid_that_is_convolved_during_the_export(native_first, tmp_path):
    grid, kernel = grid_at([[0], [1], [5]], [1, 2, 4]), np.ones((3, 1, 1))

    def total():
        coarse = tso.conv(tso.submanifold_conv(grid, kernel), kernel, strides=2)
        return tso.global_pool(tso.unpool(coarse, grid, 3, strides=2), reduce="sum")

    def add_total(inputs):
        with tf.init_scope():
            constant = total()
        return inputs + constant

    if native_first:
        total()
    tso.export_portable(calling(add_total), tmp_path, verbose=False)
    assert_equal(total(), [[19]])
    loaded = tf.saved_model.load(tmp_path)
    assert_equal(loaded.serve(INPUT), [[20, 20]])
