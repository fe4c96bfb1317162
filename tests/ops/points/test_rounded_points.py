"""The warning for points that float32 has moved by over 1% of a voxel."""

import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import data_path, needs_data

ORIGIN = np.array([512_000.0, 5_400_000.0, 100.0])
NEAR = np.random.default_rng(0).uniform(0, [50, 50, 5], (5000, 3))
UTM = ORIGIN + NEAR
CELLS = np.random.default_rng(1).integers(0, 64, (5000, 3))
CURES = ("float64 all the way", "tf.data.Dataset", "autocast=False", "subtract an origin")
eager_and_traced = pytest.mark.parametrize("traced", [False, True], ids=["eager", "graph"])


@pytest.fixture
def said(capfd):
    """Runs a function, and returns the warnings that it raised and those that it printed."""

    def run(function):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function()
        raised = [str(warning.message) for warning in caught if warning.category is UserWarning]
        printed = capfd.readouterr().err.splitlines()
        return [[line for line in lines if "voxelize:" in line] for lines in (raised, printed)]

    return run


def assert_warns_once(heard, traced):
    raised, printed = heard
    assert (len(raised), len(printed)) == ((0, 1) if traced else (1, 0))
    [message] = raised + printed
    assert "axis 1 they come in steps of 0.5" in message
    assert all(cure in message for cure in CURES)


def voxelizing(points, traced, voxel_size=0.4, **settings):
    def function(points):
        return tso.voxelize(points, None, voxel_size, **settings)

    function = tf.function(function, autograph=False) if traced else function
    return lambda: function(tf.constant(points))


def padded(points):
    """A batch that is nearly all NaN, with the points in one short stretch."""
    batch = np.full((2, 200_000, 3), np.nan, points.dtype)
    batch[1, 1001:1101] = points[:100]
    return batch


def voxelizing_model(traced, in_front=lambda points: points):
    points = keras.Input([None, 3], dtype="float64")
    grid, _ = tso.layers.Voxelize(0.4)(in_front(points))
    model = keras.Model(points, grid["features"])
    model.compile(run_eagerly=not traced, jit_compile=False)
    return model


@eager_and_traced
@pytest.mark.parametrize(
    "points",
    [
        pytest.param(np.float32(UTM), id="float32"),
        pytest.param(np.float32(-UTM), id="negative"),
        pytest.param(np.float32(UTM[:1]), id="one point"),
        pytest.param(np.float64(np.float32(UTM)), id="widened again"),
        pytest.param(np.float32(UTM) - np.float32(ORIGIN), id="moved"),
        pytest.param(padded(np.float32(UTM) - np.float32(ORIGIN)), id="moved and padded"),
        pytest.param(np.float32([NEAR] * 15 + [UTM]), id="one sample of many"),
    ],
)
def test_rounded_points(said, points, traced):
    assert_warns_once(said(voxelizing(points, traced)), traced)


@eager_and_traced
def test_predict_on_float64_arrays(said, traced):
    model = voxelizing_model(traced)
    assert_warns_once(said(lambda: model.predict(UTM[None], verbose=0)), traced)


@eager_and_traced
def test_predict_on_a_dataset_is_a_cure(said, traced):
    model = voxelizing_model(traced)
    dataset = tf.data.Dataset.from_tensors(UTM[None])
    assert said(lambda: model.predict(dataset, verbose=0)) == [[], []]


@eager_and_traced
@pytest.mark.parametrize("dtype", [None, "float64"])
def test_subtract_in_front(said, dtype, traced):
    subtract, voxelize = keras.layers.Subtract(dtype=dtype), tso.layers.Voxelize(0.4)

    def function(points, origin):
        return voxelize(subtract([points, origin]))

    function = tf.function(function, autograph=False) if traced else function
    heard = said(lambda: function(tf.constant(UTM[None]), tf.constant(ORIGIN[None, None])))
    if dtype is None:
        assert_warns_once(heard, traced)
    else:
        assert heard == [[], []]


def test_a_graph_prints_once_and_leaves_nothing_for_later_calls(said):
    call = voxelizing(np.float32(UTM), traced=True)
    assert_warns_once(said(call), traced=True)
    assert said(call) == said(voxelizing(UTM, traced=False)) == [[], []]


def test_the_warning_names_the_callers_line(said):
    with pytest.warns(UserWarning, match="rounded to float32") as caught:
        tso.voxelize(np.float32(UTM), None, 0.4)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("voxel_size", "warnings_raised"), [(49.0, 1), (50.0, 0)])
def test_the_limit_is_one_percent_of_a_voxel(said, voxel_size, warnings_raised):
    raised, _ = said(voxelizing(np.float32(UTM), False, voxel_size))
    assert len(raised) == warnings_raised


@eager_and_traced
@pytest.mark.parametrize(
    ("points", "voxel_size"),
    [
        pytest.param(UTM, 0.4, id="float64"),
        pytest.param(np.float32(NEAR), 0.4, id="float32 near the origin"),
        pytest.param(np.float32(np.vstack([UTM[:1], NEAR])), 0.4, id="one stray point"),
        pytest.param(CELLS + 5_400_000, 0.4, id="large integers"),
        pytest.param(CELLS + 12_000_000, 1.0, id="integers that fill float32"),
        pytest.param(np.float32(CELLS + 1_000_000), 0.4, id="integers in float32"),
        pytest.param(np.float32(CELLS + 0.5), 1.0, id="cell centres"),
        pytest.param(np.float32(CELLS * [0.25, 0.25, 0] + [0, 0, 1.7]), 0.5, id="a flat raster"),
        pytest.param(ORIGIN + CELLS * [0.5, 0.5, 0] + NEAR * [0, 0, 1], 0.4, id="a height map"),
        pytest.param(np.array([[5_400_000.5, 0.25], [5_400_001.0, 0.5]]), 0.4, id="typed by hand"),
        pytest.param(np.full((9, 3), np.nan, np.float32), 0.4, id="only padding"),
    ],
)
def test_honest_points_are_left_alone(said, points, voxel_size, traced):
    assert said(voxelizing(points, traced, voxel_size)) == [[], []]


def test_dropped_points_do_not_count(said):
    points = np.float32(np.vstack([UTM, NEAR]))
    is_near = np.arange(len(points)) >= len(UTM)
    assert said(voxelizing(points, False, mask=is_near)) == [[], []]
    assert said(voxelizing(points, False, bounds=(0, 50))) == [[], []]


@needs_data
@pytest.mark.parametrize("voxel_size", [0.005, 0.05, 0.4])
def test_real_scans_are_left_alone(said, voxel_size):
    scans = [np.load(path)[:, :3] for path in data_path("scans").glob("*.npy")]
    assert scans
    for scan in scans:
        assert said(voxelizing(scan, False, voxel_size)) == [[], []]
