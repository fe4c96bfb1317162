"""The error and the warning for points that float32 has moved by over 1% of a voxel."""

import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.stock_forms import portable
from tests.helpers import assert_equal, data_path, needs_data
from tf_sparse_ops._ops.plumbing.library import raw_ops

ORIGIN = np.array([512_000.0, 5_400_000.0, 100.0])
NEAR = np.random.default_rng(0).uniform(0, [50, 50, 5], (5000, 3))
UTM = ORIGIN + NEAR
WIDENED = np.float64(np.float32(UTM))
CELLS = np.random.default_rng(1).integers(0, 64, (5000, 3))
CURES = ("float64 all the way", "keras.Input(..., dtype=", "autocast=False", "subtract an origin")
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


def refusal(function, form, *arguments):
    """The error's message, or `None` if the call works."""
    arguments = list(map(tf.constant, arguments))
    if form == "portable":
        function = portable(function, *arguments)
    elif form == "graph":
        function = tf.function(function, autograph=False)
    try:
        function(*arguments)
    except tf.errors.InvalidArgumentError as error:
        return error.message
    return None


def voxelize(points, voxel_size):
    return tso.voxelize(points, None, voxel_size)


def interpolate(points, voxel_size):
    grid, _ = tso.from_coords([[0, 0, 0, 0]], None)
    return tso.interpolate(grid, points, voxel_size)


@pytest.mark.parametrize("form", ["eager", "graph", "portable"])
@pytest.mark.parametrize("function", [voxelize, interpolate])
def test_distant_float32_points_are_refused(function, form):
    message = refusal(function, form, np.float32(UTM), np.full(3, 0.4))
    assert all(cure in message for cure in (*CURES, "cast it to float64"))
    assert "0.5" in message


# Points, a voxel size, and whether they are refused.
VERDICTS = {
    "negative": (-UTM, 0.4, True),
    "one point": (UTM[:1], 0.4, True),
    "padded": (padded(UTM).reshape(-1, 3), 0.4, True),
    "one sample of many": (np.vstack([NEAR] * 15 + [UTM]), 0.4, True),
    "just over 1% of a voxel": (UTM, 49.0, True),
    "1% of a voxel": (UTM, 50.0, False),
    "1% of the points": (np.vstack([UTM[:1], NEAR[:99]]), 0.4, True),
    "a stray": (np.vstack([UTM[:1], NEAR[:100]]), 0.4, False),
    "beyond whole numbers": (CELLS + 2**25, 1.0, True),
    "indices that fill float32": (CELLS + 12_000_000, 1.0, False),
    "round values": (CELLS + 1_000_000, 0.4, False),
    "near the origin": (NEAR, 0.4, False),
    "only padding": (np.full((9, 3), np.nan), 0.4, False),
    "no points": (np.zeros((0, 3)), 0.4, False),
}


@pytest.mark.filterwarnings("ignore:voxelize")
@pytest.mark.parametrize("function", [voxelize, interpolate])
def test_which_float32_points_are_refused(function):
    in_stock_ops = portable(function, tf.zeros([1, 3]), tf.ones([3], tf.float64))
    for name, (points, voxel_size, is_refused) in VERDICTS.items():
        for form in (function, in_stock_ops):
            message = refusal(form, "eager", np.float32(points), np.full(3, voxel_size))
            assert ("too coarse" in (message or ""), message is None) == (
                is_refused,
                not is_refused,
            ), name


def test_an_input_left_at_float32_is_refused():
    points = keras.Input([None, 3])
    model = keras.Model(points, tso.layers.Voxelize(0.4)(points)[0]["features"])
    with pytest.raises(tf.errors.InvalidArgumentError, match="too coarse"):
        model(UTM[None])


def test_a_graph_without_the_attribute_only_warns(said):
    """As in the SavedModels of earlier releases."""
    points, found = np.float32(UTM), []
    heard = said(
        lambda: found.extend(raw_ops.sparse_ops_voxelize(points, np.float64(0.4), [], [], []))
    )
    assert_warns_once(heard, traced=True)
    assert_equal(found[0][:, 1:], np.unique(np.floor(np.float64(points) / 0.4), axis=0))


@eager_and_traced
@pytest.mark.parametrize(
    "points",
    [
        pytest.param(WIDENED, id="widened again"),
        pytest.param(np.float32(UTM) - np.float32(ORIGIN), id="moved"),
        pytest.param(padded(np.float32(UTM) - np.float32(ORIGIN)), id="moved and padded"),
    ],
)
def test_points_that_look_rounded_get_a_warning(said, points, traced):
    assert_warns_once(said(voxelizing(points, traced)), traced)


@eager_and_traced
def test_subtracting_an_origin_in_float64_is_a_cure(said, traced):
    subtract, layer = keras.layers.Subtract(dtype="float64"), tso.layers.Voxelize(0.4)

    def function(points, origin):
        return layer(subtract([points, origin]))

    function = tf.function(function, autograph=False) if traced else function
    heard = said(lambda: function(tf.constant(UTM[None]), tf.constant(ORIGIN[None, None])))
    assert heard == [[], []]


def test_a_graph_prints_once_and_leaves_nothing_for_later_calls(said):
    call = voxelizing(WIDENED, traced=True)
    assert_warns_once(said(call), traced=True)
    assert said(call) == said(voxelizing(UTM, traced=False)) == [[], []]


def test_the_warning_names_the_callers_line(said):
    with pytest.warns(UserWarning, match="rounded to float32") as caught:
        tso.voxelize(WIDENED, None, 0.4)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("voxel_size", "warnings_raised"), [(49.0, 1), (50.0, 0)])
def test_the_limit_is_one_percent_of_a_voxel(said, voxel_size, warnings_raised):
    raised, _ = said(voxelizing(WIDENED, False, voxel_size))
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
    assert not refusal(
        lambda points: tso.voxelize(points, None, 0.4, mask=is_near), "portable", points
    )


@needs_data
@pytest.mark.parametrize("voxel_size", [0.005, 0.05, 0.4])
def test_real_scans_are_left_alone(said, voxel_size):
    scans = [np.load(path)[:, :3] for path in data_path("scans").glob("*.npy")]
    assert scans
    for scan in scans:
        assert said(voxelizing(scan, False, voxel_size)) == [[], []]
