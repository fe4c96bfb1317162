"""Layer norm, as an op and as a layer."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import published_reference as reference
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_close,
    assert_equal,
    check_second_derivatives,
    normal,
    numbers,
    only_on_the_cpu,
    random_grid,
    with_gradients,
)
from tf_sparse_ops._ops.grids.layer_norm import layer_norm
from tf_sparse_ops._ops.plumbing.tensors import real_of

L = tso.layers


def check(rng, x, epsilon=0.01):
    scale, offset = (normal(rng, x.shape[1:], real_of(x.dtype)) for _ in range(2))
    upstream = normal(rng, x.shape, x.dtype)
    output, grads = with_gradients(
        lambda *inputs: layer_norm(*inputs, epsilon), [x, scale, offset], upstream
    )
    wanted = reference.layer_norm(*map(numbers, (x, scale, offset)), epsilon, numbers(upstream))
    for actual, expected in zip([output, *grads], wanted, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(0, 4), (1, 3), (65, 15), (130, 16), (9, 17), (60, 36), (5, 504), (3, 2100)]
)
def test_values_and_gradients(rng, dtype, shape):
    check(rng, normal(rng, shape, dtype))


@only_on_the_cpu
def test_sums_over_many_rows(rng):
    check(rng, normal(rng, (300_000, 5)))


def test_a_large_common_part_costs_no_digits(rng):
    check(rng, normal(rng, (20, 36)) * 5 + 5_400_000)


def test_one_channel_and_constant_rows_give_the_offset():
    assert_equal(layer_norm(tf.constant([[7.0], [1e9]]), [2], [3], 1e-5), [[3], [3]])
    assert_equal(layer_norm(tf.fill([1, 37], 0.1), [2] * 37, [3] * 37, 1e-12), [[3] * 37])


def test_no_channels():
    assert layer_norm(tf.zeros([3, 0]), [], [], 0.1).shape == (3, 0)


def test_a_row_has_the_same_bits_whatever_the_others_hold(rng):
    x, (scale, offset) = normal(rng, (70, 19)).numpy(), normal(rng, (2, 19))
    wanted = layer_norm(tf.constant(x[66:67]), scale, offset, 0.1)
    x[65], x[67, 0] = np.nan, np.inf
    output = layer_norm(tf.constant(x), scale, offset, 0.1)
    assert_equal(output[66:67], wanted)
    assert_equal(np.flatnonzero(np.isnan(output).all(1)), [65, 67])


def test_second_derivatives(rng):
    inputs = [rng.standard_normal(shape) for shape in ((4, 3), 3, 3)]
    check_second_derivatives(lambda *x: layer_norm(*x, 0.1), inputs)


@pytest.mark.parametrize("policy", ["float32", "float64", "mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("options", [{}, {"epsilon": 0.5, "center": False}, {"scale": False}])
def test_the_layer_is_keras_own(rng, policy, options):
    grid = random_grid(rng, (6, 6), 20, 5)
    grid = {**grid, "features": grid["features"] + 20}  # A half type would round this first.
    ours = L.LayerNormalization(dtype=policy, **options)
    theirs = keras.layers.LayerNormalization(dtype="float64", **options)
    ours(grid), theirs.build((None, 5))
    theirs.set_weights([rng.standard_normal(5).astype(np.float32) for _ in theirs.weights])
    ours.set_weights(theirs.get_weights())
    output = ours(grid)["features"]
    assert output.dtype == ours.compute_dtype
    assert_close(output, theirs(numbers(grid["features"])))


def test_the_layer_loads_pytorchs_weights():
    layer, grid = L.LayerNormalization(), tso.from_coords([[0, 0]], [[1.0, 3.0]])[0]
    layer(grid)
    state = {"norm.weight": np.array([2.0, 5.0]), "norm.bias": np.ones(2)}
    tso.load_state_dict({"norm": layer}, state, "pointcept", epsilon=1e-12)
    assert_close(layer(grid)["features"], [[-1, 6]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: L.LayerNormalization(-1), "`epsilon` must be at least 0"),
        (lambda: L.LayerNormalization(axis=0), "`axis` must be -1"),
        (lambda: layer_norm(tf.ones([2, 3]), [1, 1], [0, 0, 0], 0.1), "`scale` must have shape"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(BAD_INPUT, match=message):
        make()
