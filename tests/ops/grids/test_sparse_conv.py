"""The convolutions' arithmetic: channels, groups, dtypes and gradients."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import (
    DTYPES,
    assert_close,
    assert_equal,
    check_gradients,
    check_second_derivatives,
    grid_at,
    normal,
    numbers,
    random_grid,
    with_gradients,
)
from tf_sparse_ops._ops.plumbing.library import raw_ops


def check_against_reference(rng, grid, outputs, groups=1, transposed=False):
    dtype, inputs = grid["features"].dtype, grid["features"].shape[1]
    channels = (outputs // groups, inputs) if transposed else (inputs // groups, outputs)
    kernel, bias = normal(rng, (3, 3, *channels), dtype), normal(rng, [outputs], dtype)
    upstream = normal(rng, (len(grid["coords"]), outputs), dtype)

    def convolve(features, kernel, bias):
        x = {**grid, "features": features}
        if transposed:
            return tso.conv_transpose(x, kernel, padding=1, target=grid, groups=groups, bias=bias)
        return tso.submanifold_conv(x, kernel, bias=bias)

    output, grads = with_gradients(convolve, [grid["features"], kernel, bias], upstream)
    coords = grid["coords"].numpy()
    pairs = reference.pairs(coords, coords, (3, 3), 1, 1, 1, transposed)
    expected, *expected_grads = reference.convolve(
        numbers(grid["features"]), numbers(kernel), pairs, numbers(upstream), transposed
    )
    assert output["features"].dtype == dtype
    assert_close(output["features"], expected + numbers(bias))
    for grad, wanted in zip(grads, [*expected_grads, numbers(upstream).sum(0)], strict=True):
        assert_close(grad, wanted)


# Below, at and above the vector and tile widths of every instruction set.
WIDTHS = [1, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 20, 24, 31, 32, 33, 48, 63, 64, 65, 80, 100, 129]


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize(
    "channels", list(zip(WIDTHS, np.roll(WIDTHS, 7).tolist(), strict=True)), ids=str
)
def test_channel_counts(rng, channels, dtype):
    check_against_reference(rng, random_grid(rng, (12, 12), 170, channels[0], dtype), channels[1])


@pytest.mark.parametrize("rows", [*range(1, 10), 15, 16, 17, 23, 24, 25, 63, 64, 65, 97, 129, 7000])
def test_row_counts(rng, rows):
    grid = grid_at([divmod(row, 9) for row in range(rows)])
    check_against_reference(rng, {**grid, "features": normal(rng, (rows, 16))}, 24)


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("inputs", "outputs", "groups"),
    [
        (6, 10, 1),
        (6, 10, 2),
        (32, 64, 2),
        (5, 5, 5),
        (32, 32, 32),
        (70, 70, 70),
        (4, 12, 4),
        (12, 4, 4),
    ],
)
def test_groups(rng, inputs, outputs, groups, transposed, dtype):
    grid = random_grid(rng, (12, 12), 170, inputs, dtype)
    check_against_reference(rng, grid, outputs, groups, transposed)


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_groups_equal_the_block_diagonal_kernel(rng, groups):
    grid, width = random_grid(rng, (6, 6), 40, 6), 6 // groups
    blocks = np.kron(np.eye(groups), np.ones((width, width))).astype(np.float32)
    inputs = [grid["features"], normal(rng, (3, 3, width, 6))]

    def convolve(features, kernel):
        return tso.submanifold_conv({**grid, "features": features}, kernel)["features"]

    grouped = with_gradients(convolve, inputs, np.ones)
    full = with_gradients(
        lambda x, k: convolve(x, tf.tile(k, [1, 1, groups, 1]) * blocks), inputs, np.ones
    )
    tf.nest.map_structure(assert_close, grouped, full)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16], ids=repr)
def test_half_types_sum_in_float32(dtype):
    grid = {**grid_at(np.ndindex(3, 3, 3)), "features": tf.ones([27, 128], dtype)}
    output = tso.submanifold_conv(grid, tf.ones([3, 3, 3, 128, 8], dtype))
    assert_equal(numbers(output["features"][13]), [3456] * 8)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16], ids=repr)
@pytest.mark.parametrize("channels", [1, 16])
def test_half_types_round_like_tensorflow(dtype, channels):
    values = tf.reshape(tf.bitcast(np.arange(2**16, dtype=np.uint16), dtype), [-1, channels])
    if dtype == tf.bfloat16:  # Its subnormals are float32's, which TensorFlow flushes.
        values = tf.where(np.abs(numbers(values)) < 1e-37, tf.zeros_like(values), values)
    grid = {**grid_at(np.arange(len(values))[:, None]), "features": values}
    output = tso.submanifold_conv(grid, tf.fill([1, 1, channels], tf.constant(1.5, dtype)))
    expected = tf.cast(tf.cast(values, tf.float32) * 1.5, dtype)
    assert_equal(numbers(output["features"]), numbers(expected))


CONVOLUTIONS = {
    "centred": lambda x, k, **b: tso.submanifold_conv(x, k, **b),
    "shifted": lambda x, k, **b: tso.submanifold_conv(x, k, padding=[0, 2], **b),
    "strided": lambda x, k, **b: tso.conv(x, k, strides=2, padding="same", **b),
    "generative": lambda x, k, **b: tso.conv_transpose(x, k, strides=2, **b),
    "down and up": lambda x, k, **b: tso.conv_transpose(
        tso.conv(x, k, strides=2), k, strides=2, target=x, **b
    ),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_first_and_second_derivatives(rng, name):
    grid = random_grid(rng, (7, 7), 30, 2, tf.float64)
    inputs = [grid["features"], rng.standard_normal((3, 3, 2, 2)), rng.standard_normal(2)]

    def convolve(features, kernel, bias):
        return CONVOLUTIONS[name]({**grid, "features": features}, kernel, bias=bias)["features"]

    check_gradients(convolve, inputs)
    check_second_derivatives(convolve, inputs)


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_no_sites(name, dtype):
    grid, _ = tso.from_coords(np.zeros((0, 3), int), None, shape=[2, 9, 9])
    kernel = tf.ones([3, 3, 128, 64] if name == "generative" else [3, 3, 64, 128], dtype)
    channels = 64 if name == "down and up" else 128
    output, grads = with_gradients(
        lambda x, k, b: CONVOLUTIONS[name]({**grid, "features": x}, k, bias=b),
        [tf.zeros([0, 64], dtype), kernel, tf.ones([channels], dtype)],
        np.ones,
    )
    assert output["features"].shape == (0, channels)
    for grad, shape in zip(grads, [(0, 64), kernel.shape, [channels]], strict=True):
        assert_equal(numbers(grad), np.zeros(shape))


@pytest.mark.parametrize("function", [tso.conv, tso.conv_transpose])
@pytest.mark.parametrize(("inputs", "outputs"), [(0, 2), (2, 0)])
def test_only_one_side_has_sites(function, inputs, outputs):
    coords = np.array([[0, 1], [2, 1]])
    grid, target = (
        tso.from_coords(coords[:n], np.ones((n, 2)), shape=[3, 9])[0] for n in (inputs, outputs)
    )
    output, grads = with_gradients(
        lambda x, k: function({**grid, "features": x}, k, target=target, bias=[5, 5]),
        [grid["features"], np.ones((3, 2, 2))],
        np.ones,
    )
    assert_equal(output["features"], np.full((outputs, 2), 5))
    assert not any(numbers(grad).any() for grad in grads)


def test_nan_reaches_only_its_neighbours():
    grid = grid_at([[0], [1], [5]], [np.nan, 1, 2])
    output = tso.submanifold_conv(grid, np.ones((3, 1, 3)))
    assert_equal(output["features"], [[np.nan] * 3, [np.nan] * 3, [2] * 3])


def test_arrays_and_lists_of_any_dtype():
    grid = {
        "features": [[1], [2]],
        "coords": np.array([[0, 0], [0, 1]], np.int32),
        "shape": (1, None),
    }
    output = tso.submanifold_conv(grid, np.ones((3, 1, 1)), bias=[0.5])
    assert [output[key].dtype for key in grid] == [tf.float32, tf.int64, tf.int32]
    assert_equal(output["features"], [[3.5], [3.5]])


def test_table_entries_out_of_range_count_as_absent():
    table = tf.constant([[0, 1, 2, 2**31, 2**32 - 2] * 8], tf.uint32)
    order = tf.zeros([0], tf.uint32)
    output, grads = with_gradients(
        lambda x, k: raw_ops.sparse_ops_sparse_conv(x, k, table, order, []),
        [[[3.0], [4.0]], [[[2.0]]]],
        np.ones,
    )
    assert_equal(output[:, 0], [6, 8, 0, 0, 0] * 8)
    assert_equal(grads[1], [[[56]]])
