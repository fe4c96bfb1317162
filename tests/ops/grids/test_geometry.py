"""Which sites a convolution makes, and which rows each tap joins."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import (
    BAD_INPUT,
    assert_close,
    assert_equal,
    grid_at,
    grid_signature,
    normal,
    numbers,
    random_grid,
    with_gradients,
)


def dense(grid):
    shape = [*grid["shape"].numpy(), grid["features"].shape[1]]
    return tf.scatter_nd(grid["coords"], grid["features"], shape)


def assert_matches_dense(grid, expected):
    """Also shows that no site is missing, since the dense result is zero there."""
    assert_equal(grid["shape"], expected.shape[:-1])
    assert_close(dense(grid), expected)


@pytest.mark.parametrize("seed", range(240))
def test_random_geometry_matches_the_reference(seed):
    rng = np.random.default_rng(seed)
    ndim, transposed = seed % 6 + 1, seed // 6 % 2 == 1
    bounded, has_target = rng.random() < 0.6, rng.random() < 0.4
    size = rng.integers(1, [6, 5, 4, 4, 3, 3][ndim - 1], ndim)
    stride, dilation = rng.integers(1, 5 if ndim < 4 else 3, (2, ndim))
    pads, extra = rng.integers(0, 3, (ndim, 2)), rng.integers(0, 2, ndim)
    span = dilation * (size - 1) + 1
    extent = span + rng.integers(4, [60, 12, 7, 5, 5, 5][ndim - 1], ndim)
    grid = random_grid(rng, extent, 40, 2, tf.float64, 3, bounded)

    out_extent = (extent + pads.sum(1) - span) // stride + 1
    if transposed:
        out_extent = (extent - 1) * stride - pads.sum(1) + span + extra
        if out_extent.min() < 1:
            out_extent, pads = out_extent + pads.sum(1), pads * 0
    out_shape = [3, *(out_extent if bounded else [-1] * ndim)]
    coords, window = grid["coords"].numpy(), (size, stride, dilation, pads[:, 0])
    out_coords = reference.reached_sites(coords, *window, out_shape[1:], transposed)
    arguments = {"strides": stride, "padding": pads, "dilation_rate": dilation}
    if has_target:
        strays = random_grid(rng, out_extent, 20, 1, batch=3, bounded=bounded)["coords"]
        out_coords = np.unique(np.vstack([out_coords[::2], strays]), axis=0)
        arguments["target"] = tso.from_coords(out_coords, None, shape=out_shape)[0]
    if transposed:
        arguments["output_padding"] = extra

    kernel, upstream = rng.standard_normal((*size, 2, 2)), rng.standard_normal((len(out_coords), 2))
    function = tso.conv_transpose if transposed else tso.conv
    output, grads = with_gradients(
        lambda x, k: function({**grid, "features": x}, k, **arguments),
        [grid["features"], kernel],
        upstream,
    )
    assert_equal(output["coords"], out_coords)
    assert_equal(output["shape"], out_shape)
    pairs = reference.pairs(coords, out_coords, *window, transposed)
    expected = reference.convolve(numbers(grid["features"]), kernel, pairs, upstream, transposed)
    for actual, wanted in zip([output["features"], *grads], expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize(("size", "stride"), list(itertools.product(range(1, 6), range(1, 5))))
def test_alignment_with_dense_convolutions(rng, size, stride):
    grid, kernel = random_grid(rng, (11, 12), 60, 2), normal(rng, (size, size, 2, 2))
    explicit = [[(before, size - 1 - before), (before, before)] for before in range(size)]
    for padding in ["valid", "same", *explicit]:
        output = tso.conv(grid, kernel, strides=stride, padding=padding)
        dense_padding = padding.upper() if isinstance(padding, str) else [(0, 0), *padding, (0, 0)]
        assert_matches_dense(output, tf.nn.conv2d(dense(grid), kernel, stride, dense_padding))

        # <conv(x), y> = <x, conv_transpose(y)>, with and without a table to reverse.
        y = {**output, "features": normal(rng, output["features"].shape)}
        forward = np.sum(numbers(output["features"]) * numbers(y["features"]))
        for coarse in (y, {key: value.numpy() for key, value in y.items()}):
            back = tso.conv_transpose(coarse, kernel, strides=stride, padding=padding, target=grid)
            backward = np.sum(numbers(back["features"]) * numbers(grid["features"]))
            assert backward == pytest.approx(forward, abs=1e-3)


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize(("size", "stride"), list(itertools.product(range(1, 6), range(1, 5))))
def test_transposes_match_keras(rng, size, stride, padding):
    grid, kernel = random_grid(rng, (5, 6), 20, 2), normal(rng, (size, size, 3, 2))
    # TensorFlow's own kernel refuses "same" with an even size and no extra cell.
    for extra in [None, *range(padding == "same" and size % 2 == 0, stride)]:
        window = {"strides": stride, "padding": padding, "output_padding": extra}
        expected = keras.ops.conv_transpose(dense(grid), kernel, **window)
        assert_matches_dense(tso.conv_transpose(grid, kernel, **window), expected)


@pytest.mark.parametrize("dilation", [1, 2, 3])
@pytest.mark.parametrize("size", [(4,), (2, 3), (3, 3, 3), (1, 4, 5)], ids=str)
def test_submanifold_matches_dense_at_the_sites(rng, size, dilation):
    grid, kernel = random_grid(rng, [7] * len(size), 150, 3), normal(rng, (*size, 3, 4))
    output = tso.submanifold_conv(grid, kernel, dilation_rate=dilation)
    expected = tf.nn.convolution(dense(grid), kernel, padding="SAME", dilations=dilation)
    assert output["coords"] is grid["coords"]
    assert_close(output["features"], tf.gather_nd(expected, grid["coords"]))


def test_many_rows_and_samples(rng):
    grid, kernel = random_grid(rng, (40, 30, 20), 30000, 2, batch=5), normal(rng, (3, 3, 3, 2, 2))
    coarse = tso.conv(grid, kernel, strides=2, padding="same")
    assert_matches_dense(coarse, tf.nn.conv3d(dense(grid), kernel, [1, 2, 2, 2, 1], "SAME"))
    fine = tso.conv_transpose(coarse, kernel, strides=2, padding="same")
    assert_matches_dense(fine, keras.ops.conv_transpose(dense(coarse), kernel, 2, "same"))


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_same_on_an_unbounded_axis_is_as_on_a_multiple_of_the_stride(rng, size):
    positions, kernel = [[p] for p in range(6, 17)], normal(rng, (size, 1, 1))
    bounded, unbounded = (
        tso.conv(grid_at(positions, range(11), extent), kernel, strides=3, padding="same")
        for extent in ([30], None)
    )
    assert_equal(unbounded["coords"], bounded["coords"])
    assert_equal(unbounded["features"], bounded["features"])


@pytest.mark.parametrize("shift", [0, -6, 2**31 - 2, -(2**31) + 2])
def test_negative_and_shifted_positions(shift):
    grid = grid_at([[p + shift] for p in (-2, -1, 0, 1)], [1, 2, 4, 8])
    output = tso.conv(grid, [[[1.0]], [[16.0]]], strides=2)
    assert_equal(output["coords"][:, 1] - shift // 2, [-1, 0])
    assert_equal(output["features"], [[33], [132]])


@pytest.mark.parametrize("extent", [1224, 100_000])
def test_large_extent(extent):
    grid = grid_at([(285, 280, 256)], extent=[extent] * 3)
    output = tso.conv_transpose(grid, np.ones((2, 2, 2, 1, 1)), strides=2)
    expected = list(itertools.product([0], [570, 571], [560, 561], [512, 513]))
    assert_equal(output["coords"], expected)


def test_a_box_just_under_the_cell_limit():
    far = 2**31 - 2
    grid = grid_at([(0, 0), (0, 1), (0, far), (1, 0), (far, far - 1), (far, far)])
    output = tso.submanifold_conv(grid, np.ones((3, 3, 1, 1)))
    assert_equal(output["features"][:, 0], [3, 3, 1, 3, 2, 2])
    output = tso.submanifold_conv(grid, np.ones((2, 2, 1, 1)), padding=0, dilation_rate=far)
    assert_equal(output["features"][:, 0], [3, 1, 2, 1, 1, 1])


def test_no_input_is_lost():
    grid = grid_at([(0, 0), (1, 1), (5, 5), (0, 3)], [1, 10, 100, 1000])
    assert numbers(tso.conv(grid, np.ones((3, 3, 1, 1)), strides=3)["features"]).sum() == 1111


def test_neighbour_counts():
    grid = grid_at([(0, 0), (0, 2), (1, 1), (2, 0), (3, 3)])
    assert_equal(
        tso.submanifold_conv(grid, np.ones((3, 3, 1, 1)))["features"][:, 0], [2, 2, 4, 2, 1]
    )


def test_chosen_sites():
    target = grid_at([(1, 0, 0), (9, 9, 9)])
    output = tso.conv(
        grid_at([(0, 0, 0)], [5]), np.ones((3, 3, 3, 1, 1)), padding="same", target=target
    )
    assert_equal(output["features"], [[5], [0]])


@pytest.mark.parametrize("size", [2, 3])
def test_three_levels_down_and_up_on_odd_extents(rng, size):
    levels, kernel = [random_grid(rng, (37, 29, 31), 300, 1)], np.ones((size,) * 3 + (1, 1))
    for _ in range(3):
        levels.append(tso.conv(levels[-1], kernel, strides=2))
    grid = levels.pop()
    for level in reversed(levels):
        grid = tso.conv_transpose(grid, kernel, strides=2, target=level)
    assert_equal(grid["coords"], levels[0]["coords"])
    assert_equal(grid["shape"], [2, 37, 29, 31])


LINE = {"features": np.ones((2, 4), np.float32), "coords": [[0, 0], [0, 1]], "shape": [1, 2]}
KERNEL = np.ones((3, 4, 2))


def on_line(kernel=KERNEL, **changes):
    return tso.submanifold_conv({**LINE, **changes}, kernel)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tso.conv(LINE, KERNEL, strides=2), "axis 0: its extent 2.*size 3"),
        (lambda: tso.conv(LINE, KERNEL, strides=0), "`strides` must be at least 1, but is 0"),
        (lambda: tso.conv(LINE, KERNEL, strides=1.5), "`strides`.*integers.*1.5"),
        (lambda: tso.conv(LINE, KERNEL, strides=[1, 1]), r"`strides`.*1 values.*\(1, 1\)"),
        (lambda: tso.conv(LINE, KERNEL, strides=2**31), r"`strides`.*2147483648"),
        (lambda: tso.conv(LINE, KERNEL, padding="full"), "`padding`.*'full'"),
        (lambda: tso.conv(LINE, KERNEL, padding=-1), "`padding` must be at least 0"),
        (lambda: tso.conv(LINE, KERNEL, padding=[(1, 1, 1)]), r"`padding`.*\(before, after\)"),
        (lambda: tso.conv(LINE, KERNEL, padding=2**31 - 1), "Extents must be within int32"),
        (lambda: tso.conv(LINE, KERNEL, target={**LINE, "shape": [2, 2]}), "`target`.*size 1.*2"),
        (lambda: tso.conv(LINE, KERNEL, target=grid_at([(0, 0)])), "`target`.*1 axes.*2"),
        (lambda: tso.conv(LINE, KERNEL, target={**LINE, "shape": [1, 1]}), "`target` row 1"),
        (lambda: tso.conv(LINE, KERNEL, padding=1, bias=[1]), r"`bias`.*\[2\].*\[1\]"),
        (lambda: tso.conv_transpose(LINE, KERNEL), r"`kernel`.*4 channels.*\[3,4,2\]"),
        (lambda: tso.conv_transpose(LINE, np.ones((1, 1, 4)), groups=3), "`groups`.*4.*3"),
        (lambda: tso.conv_transpose(LINE, np.ones((1, 1, 4)), padding=1), "empty along axis 0"),
        (lambda: tso.conv_transpose(grid_at([[2**30]]), [[[1]]], strides=2), "int32.*2147483648"),
        (lambda: on_line(np.ones((3, 3, 2))), "`kernel`.*3 input channels.*4 channels"),
        (lambda: on_line(np.ones((3, 2, 3))), "2 groups.*3 output channels"),
        (lambda: on_line(np.ones((3, 3, 4, 2))), "`kernel` must have rank 3"),
        (lambda: on_line(np.ones((4097, 4, 1))), r"4,096 taps.*\(4097\)"),
        (lambda: on_line(features=np.ones((3, 4))), "`features`.*2 sites.*3 rows"),
        (lambda: on_line(coords=[[0.0, 0.0], [0.0, 1.0]]), "`coords` must be integers.*float64"),
        (lambda: on_line(coords=[[0, 1], [0, 1]]), r"row 1 is a duplicate.*\(1\).*from_coords"),
        (lambda: on_line(coords=[[0, 1], [0, 0]]), "row 1.*must be sorted.*from_coords"),
        (lambda: on_line(coords=[[0, 0], [3, 0]]), "`coords` row 1.*index 3.*batch size 1"),
        (lambda: on_line(shape=[1, -2]), r"`shape`.*\(1, -2\)"),
        (lambda: tso.to_points({**LINE, "coords": [[0, 1], [0, 0]]}, [0]), "row 1.*from_coords"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()


@pytest.mark.parametrize("function", [tso.submanifold_conv, tso.conv, tso.conv_transpose])
def test_an_overflowing_dilation_is_an_invalid_argument(function):
    with pytest.raises(tf.errors.InvalidArgumentError, match="`dilation_rate` 2147483647"):
        function(grid_at([[0]]), np.ones((3, 1, 1)), dilation_rate=2**31 - 1)


def test_row_counts_are_checked_when_only_known_at_run_time():
    convolve = tf.function(
        lambda x: tso.submanifold_conv(x, KERNEL), input_signature=[grid_signature(4, 1)]
    )
    grid = {**grid_at(np.arange(5)[:, None]), "features": tf.ones([6, 4])}
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"`features`.*5 sites.*6 rows"):
        convolve(grid)


def test_an_unused_branch_does_not_take_the_check_with_it():
    @tf.function
    def function(grid):
        tso.to_points(grid, [0])
        return tso.to_points(grid, [1])

    with pytest.raises(tf.errors.InvalidArgumentError, match="duplicate"):
        function({**grid_at([[0], [1]]), "coords": tf.constant([[0, 1], [0, 1]], tf.int64)})
