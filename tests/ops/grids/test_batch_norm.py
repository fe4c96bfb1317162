import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    TOLERANCE,
    assert_close,
    assert_equal,
    check_gradients,
    check_second_derivatives,
    count_ops,
    grid_signature,
    normal,
    numbers,
    random_grid,
    with_gradients,
)
from tf_sparse_ops._ops.grids.batch_norm import batch_norm
from tf_sparse_ops.models.blocks import ConvBlock, Norm, ResidualBlock


def stock(x, scale, offset, mean, variance, slope, training):
    if training:
        mean = tf.reduce_mean(x, 0)
        variance = tf.reduce_mean((x - mean) ** 2, 0)
    y = (x - mean) * tf.math.rsqrt(variance + 1e-3) * scale + offset
    return tf.where(y > 0, y, y * slope), mean, variance


def ours(*inputs, slope=1.0, training=True):
    return batch_norm(*inputs, epsilon=1e-3, negative_slope=slope, training=training)


def vectors(rng, channels):
    return [
        *np.float32(rng.standard_normal((3, channels))),
        np.float32(rng.uniform(0.5, 2, channels)),
    ]


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("rows", "channels", "slope"),
    [
        (1, 5, 1.0),
        (7, 1, 0.0),
        (33, 3, 0.2),
        (100, 16, 0.0),
        (301, 20, 1.0),
        (50, 131, 0.0),
        (9001, 24, 0.2),
    ],
)
def test_matches_stock_ops_in_float64(rng, rows, channels, slope, training, dtype):
    real = np.float64 if dtype == tf.float64 else np.float32
    inputs = [normal(rng, (rows, channels), dtype) * 2 + 1, *map(real, vectors(rng, channels))]
    upstream, exact = normal(rng, (rows, channels), dtype), [numbers(x) for x in inputs]
    for actual, wanted in zip(
        ours(*inputs, slope=slope, training=training), stock(*exact, slope, training), strict=True
    ):
        assert_close(actual, wanted)

    _, grads = with_gradients(
        lambda *x: ours(*x, slope=slope, training=training)[0], inputs, upstream
    )
    _, expected = with_gradients(lambda *x: stock(*x, slope, training)[0], exact, upstream)
    for actual, wanted in list(zip(grads, expected, strict=True))[: 3 if training else 5]:
        assert_close(actual, wanted)


@pytest.mark.parametrize("training", [False, True])
def test_gradients(rng, training):
    x, (scale, offset, *statistics) = rng.standard_normal((30, 3)), vectors(rng, 3)

    def normalize(*inputs):
        return ours(*inputs, *statistics, slope=0.1, training=training)[0]

    check_gradients(normalize, [x, scale, offset])
    check_second_derivatives(normalize, [x, scale, offset])


def test_a_large_mean_or_an_outlier_does_not_spoil_the_variance(rng):
    x = np.zeros((60000, 3), np.float32)
    x[:, 0], x[0, 1], x[:, 2] = 5.4e6 + 4 * rng.standard_normal(len(x)), 1234.567, 0.1
    _, _, variance = ours(x, *vectors(rng, 3))
    np.testing.assert_allclose(variance, numbers(x).var(0), rtol=100 * TOLERANCE[tf.float32])


def test_no_rows(rng):
    given = vectors(rng, 4)
    inputs = [tf.zeros([0, 4]), *given]
    assert_equal(ours(*inputs)[1:], given[2:])
    output, grads = with_gradients(lambda *x: ours(*x)[0], inputs, np.ones)
    assert output.shape == grads[0].shape == (0, 4)
    assert_equal(grads[1:3], np.zeros((2, 4)))


def test_relu_keeps_nan_and_silences_minus_infinity():
    x = np.float32([[np.nan], [-np.inf], [np.inf]] * 20)
    output, _, _ = ours(x, [1], [0], [0], [1], slope=0.0, training=False)
    assert_equal(output[:, 0], [np.nan, 0, np.inf] * 20)


def test_a_wrong_vector_is_named():
    with pytest.raises(BAD_INPUT, match=r"`offset` must have shape \[2\].*\[3\]"):
        ours(tf.ones([4, 2]), [1, 1], [0, 0, 0], [0, 0], [1, 1])


@pytest.mark.parametrize(
    ("make", "dtype", "count"),
    [
        (lambda **k: tso.layers.SubmanifoldConv(16, 3, use_bias=False, **k), "float32", 3000),
        (lambda **k: tso.layers.SparseConv(6, 2, 2, groups=2, **k), "float64", 50),
        (lambda **k: tso.layers.SparseConvTranspose(4, 2, groups=4, **k), "float32", 50),
        (lambda **k: tso.layers.SubmanifoldConv(3, 3, **k), "float32", 0),
    ],
)
@pytest.mark.parametrize("activation", ["leaky_relu", "softsign"])
def test_fused_into_a_convolution_it_has_the_same_bits(rng, make, dtype, count, activation):
    grid = random_grid(rng, (50, 50), count, 4, dtype)
    block = ConvBlock(lambda use_bias, **k: make(**k), Norm(0.9, False), activation, dtype=dtype)
    block(grid)
    for weight in block.weights:
        weight.assign_add(rng.uniform(0.1, 1, weight.shape))

    def step(grid):
        with tf.GradientTape() as tape:
            tape.watch(grid["features"])
            output = block(grid)["features"]
        return output, tape.gradient(output, [grid["features"], *block.trainable_weights], output)

    traced = tf.function(step).get_concrete_function(grid_signature(4, 2, dtype))
    assert count_ops(traced.graph, "SparseOps>SparseConvBatchNorm") == 1
    tf.nest.map_structure(assert_equal, traced(grid), step(grid))


@pytest.mark.parametrize(("inputs", "filters"), [(16, 16), (4, 7)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_fused_residual_has_the_same_bits(rng, inputs, filters, dtype):
    grid = random_grid(rng, (30, 30), 400, inputs, dtype)
    block = ResidualBlock(filters, 3, Norm(0.9, False), dtype=dtype)
    block(grid)
    for weight in block.weights:
        weight.assign_add(rng.uniform(0, 0.1, weight.shape))

    def step(grid):
        with tf.GradientTape() as tape:
            tape.watch(grid["features"])
            output = block(grid)["features"]
        return output, tape.gradient(
            output, [grid["features"], *block.trainable_weights], output + 1
        )

    traced = tf.function(step).get_concrete_function(grid_signature(inputs, 2, dtype))
    fused = [op for op in traced.graph.get_operations() if op.type.endswith("SparseConvBatchNorm")]
    assert sum(op.get_attr("has_residual") for op in fused) == 1
    (output, gradients), (expected, expected_gradients) = traced(grid), step(grid)
    assert 0.1 < np.mean(expected == 0) < 0.9
    assert_equal(output, expected)
    tf.nest.map_structure(assert_close, gradients, expected_gradients)


def test_synchronized_on_one_replica_is_plain_to_the_second_derivative(rng):
    grid, strategy = (
        random_grid(rng, (9, 9), 30, 2, "float64"),
        tf.distribute.OneDeviceStrategy("CPU"),
    )
    with strategy.scope():
        layers = [tso.layers.BatchNormalization(synchronized=s, dtype="float64") for s in (0, 1)]
        assert_equal(*(layer(grid, training=True)["features"] for layer in layers))

    def penalty_gradient(layer):
        def gradient(x):
            output = lambda x: layer({**grid, "features": x}, training=True)["features"] ** 3  # noqa: E731
            return with_gradients(output, [x], grid["features"])[1][0] ** 2

        return with_gradients(gradient, [grid["features"]], np.ones)

    plain, pooled = (strategy.run(penalty_gradient, [layer]) for layer in layers)
    tf.nest.map_structure(assert_close, pooled, plain)
