import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_close,
    assert_equal,
    check_second_derivatives,
    count_ops,
    grid_at,
    grid_signature,
    normal,
    numbers,
    random_grid,
    with_gradients,
)

POOLINGS = ["max", "active", "window"]


def pool(grid, pooling, size, **window):
    if pooling == "max":
        return tso.max_pool(grid, size, **window)
    return tso.avg_pool(grid, size, divisor=pooling, **window)


def values_of(result):
    return result["features"] if isinstance(result, dict) else result


def check(rng, grid, function, pooling, pairs):
    """Compares `function(grid)` and its gradient with the reference's pooling over `pairs`."""
    upstream = normal(rng, values_of(function(grid)).shape, grid["features"].dtype)
    output, [grad] = with_gradients(
        lambda x: function({**grid, "features": x}), [grid["features"]], upstream
    )
    expected = reference.pool(numbers(grid["features"]), pairs, numbers(upstream), pooling)
    assert_close(values_of(output), expected[0])
    assert_close(grad, expected[1])


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("seed", range(12))
def test_any_window(seed, pooling):
    rng = np.random.default_rng(seed)
    ndim, dtype, channels = seed % 3 + 1, DTYPES[seed % 4], [1, 5, 67][seed // 4]
    size, stride, dilation = rng.integers(1, 4, (3, ndim))
    pad = rng.integers(0, 3, ndim)
    grid = random_grid(rng, (9,) * ndim, 200, channels, dtype, bounded=seed % 2)
    window = {"strides": stride, "padding": pad, "dilation_rate": dilation}
    coarse, coords = pool(grid, pooling, size, **window), grid["coords"].numpy()
    sites = reference.reached_sites(
        coords, size, stride, dilation, pad, coarse["shape"][1:].numpy()
    )
    assert_equal(coarse["coords"], sites)
    pairs = reference.pairs(coords, sites, size, stride, dilation, pad)
    check(rng, grid, lambda x: pool(x, pooling, size, **window), pooling, pairs)
    back = [pair[::-1] for pair in pairs]
    check(rng, coarse, lambda x: tso.unpool(x, grid, size, **window), "sum", back)


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("pad", [(0, 0, 0), (1, 2, 4)])
@pytest.mark.parametrize("size", [(2, 2, 2), (3, 1, 5)])
def test_windows_side_by_side(rng, size, pad, bounded):
    grid = random_grid(rng, (11, 8, 13), 300, 1, bounded=bounded)
    coarse = tso.max_pool(grid, size, padding=pad)
    cells = np.unique(np.add(grid["coords"], [0, *pad]) // [1, *size], axis=0)
    whole = (np.array([11, 8, 13]) + 2 * np.array(pad)) // size
    assert_equal(coarse["coords"], cells[np.all(cells[:, 1:] < whole, 1)] if bounded else cells)


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize(("size", "count"), [(2, 30000), (50, 300)], ids=["rows", "taps"])
def test_more_than_a_block(rng, pooling, size, count):
    grid = random_grid(rng, (200, 200), count, 3)
    sites = pool(grid, pooling, size)["coords"].numpy()
    pairs = reference.pairs(grid["coords"].numpy(), sites, (size, size), size, 1, 0)
    check(rng, grid, lambda x: pool(x, pooling, size), pooling, pairs)


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize(("size", "stride"), [(2, 2), (3, 2), (3, 1), (4, 3)])
def test_a_full_grid_is_pooled_as_tensorflow_does(rng, size, stride, padding):
    dense = normal(rng, (2, 7, 8, 3))
    for ours, stock in ((tso.max_pool, tf.nn.max_pool2d), (tso.avg_pool, tf.nn.avg_pool2d)):
        pooled = ours(tso.from_dense(dense), size, strides=stride, padding=padding)
        assert_close(tso.to_dense(pooled), stock(dense, size, stride, padding.upper()))


def test_the_first_maximum_wins_and_nan_is_one():
    values = [-3, -3, -np.inf, -np.inf, 1, np.nan, np.nan, 2]
    grid = grid_at([[i] for i in range(8)], values)
    output, [grad] = with_gradients(
        lambda x: tso.max_pool({**grid, "features": x}, 2), [grid["features"]], np.ones
    )
    assert_equal(output["features"][:, 0], [-3, -np.inf, np.nan, np.nan])
    assert_equal(grad[:, 0], [1, 0, 1, 0, 0, 1, 1, 0])


@pytest.mark.parametrize(("pooling", "value"), [("max", -5), ("active", -5), ("window", -5 / 27)])
def test_chosen_sites(pooling, value):
    target = grid_at([[1, 0, 0], [9, 9, 9]])
    output = pool(grid_at([[0, 0, 0]], [-5]), pooling, 3, strides=1, padding="same", target=target)
    assert_close(output["features"], [[value], [0]])


def test_negative_positions():
    for shift in (0, -6, 2**30):
        grid = grid_at([[p + shift] for p in (-2, -1, 0, 1)], [1, 2, 4, 3])
        pooled = tso.max_pool(grid, 2)
        assert_equal(pooled["coords"][:, 1] - shift // 2, [-1, 0])
        assert_equal(pooled["features"], [[2], [4]])


def test_no_input_is_lost():
    grid = grid_at([[0, 0], [1, 1], [5, 5], [0, 3]], [1, 10, 100, 1000])
    assert_close(tf.reduce_sum(tso.avg_pool(grid, 3, divisor="window")["features"]) * 9, 1111)


def test_three_levels_down_and_up_on_odd_extents(rng):
    levels = [random_grid(rng, (13, 11, 9), 200, 2)]
    for _ in range(3):
        levels.append(tso.max_pool(levels[-1], 2, padding="same"))
    x = levels.pop()
    for fine in reversed(levels):
        x = tso.unpool(x, fine, 2, padding="same")
    assert_equal(x["coords"], fine["coords"])
    assert np.all(x["features"] >= fine["features"])


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_half_types_are_summed_in_float32(dtype):
    grid = tso.from_dense(tf.fill([1, 64, 64, 20, 2], tf.constant(256, dtype)))
    pooled = tso.avg_pool(grid, [64, 64, 1], target=tso.coarsen(grid, [64, 64, 1]))
    assert_equal(numbers(pooled["features"]), np.full((20, 2), 256))
    mean, [grad] = with_gradients(
        lambda x: tso.global_pool({**grid, "features": x}), [grid["features"]], [[1024, 1024]]
    )
    assert_equal(numbers(mean), [[256, 256]])
    assert_close(grad, np.full(grad.shape, 1024 / 81920))


FUNCTIONS = {
    "max": lambda grid: tso.max_pool(grid, 3, strides=2)["features"],
    "active": lambda grid: tso.avg_pool(grid, 3, strides=2)["features"],
    "unpool": lambda grid: tso.unpool(tso.avg_pool(grid, 2, divisor="window"), grid, 2)["features"],
    "global max": lambda grid: tso.global_pool(grid, reduce="max"),
    "global sum": lambda grid: tso.global_pool(grid, reduce="sum"),
    "broadcast": lambda grid: tso.broadcast(tso.global_pool(grid), grid)["features"],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_second_derivatives(rng, name):
    grid = random_grid(rng, (6, 6), 30, 2, tf.float64)
    check_second_derivatives(lambda x: FUNCTIONS[name]({**grid, "features": x}), [grid["features"]])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_trace_serves_every_size_both_ways(rng, name):
    def step(grid):
        with tf.GradientTape() as tape:
            tape.watch(grid["features"])
            output = FUNCTIONS[name](grid)
        return output, tape.gradient(output, grid["features"])

    traced = tf.function(step, input_signature=[grid_signature(64, 2)], autograph=False)
    assert [s.as_list() for s in traced.get_concrete_function().output_shapes] == [[None, 64]] * 2
    for count, batch in ((0, 0), (0, 3), (1, 3), (50, 2)):
        grid = random_grid(rng, (6, 6), count, 64, batch=batch)
        tf.nest.map_structure(assert_equal, traced(grid), step(grid))
        assert step(grid)[1].shape == grid["features"].shape


def test_poolings_share_a_table_with_convolutions():
    @tf.function(input_signature=[grid_signature(1, 2)])
    def everything(grid):
        coarse = tso.max_pool(grid, 2)
        convolved = tso.conv(grid, tf.ones([2, 2, 1, 1]), strides=2)
        return tso.unpool(tso.add([coarse, convolved, tso.avg_pool(grid, 2)]), grid, 2)

    assert count_ops(everything.get_concrete_function().graph, "SparseOps>Rulebook") == 1


UNSORTED = {"features": [[1.0], [2.0]], "coords": [[1, 0], [0, 0]], "shape": [2, 4]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tso.max_pool(grid_at([[0]], extent=[2]), 3, strides=2), "axis 0.*2.*3"),
        (lambda: tso.max_pool(grid_at([[0]]), 3, dilation_rate=2**31 - 1), r"2\^31"),
        (lambda: tso.max_pool(grid_at([[0]]), (2, 2)), r"`pool_size`.*1 values.*\(2, 2\)"),
        (lambda: tso.max_pool(grid_at([[0]]), 0), "`pool_size`.*0"),
        (lambda: tso.max_pool(grid_at([[0, 0]]), 65), "4,096"),
        (lambda: tso.avg_pool(grid_at([[0]]), 2, divisor="all"), "`divisor`.*all"),
        (lambda: tso.global_pool(grid_at([[0]]), reduce="first"), "`reduce`.*first"),
        (lambda: tso.broadcast([[1], [2]], grid_at([[0]])), r"`values`.*\[1,1\].*\[2,1\]"),
        (lambda: tso.unpool(grid_at([[0]]), grid_at([[0, 0]]), 2), "`target`.*1 axes.*2"),
        (lambda: tso.max_pool({**grid_at([[0]]), "features": [[1], [2]]}, 2), "1 sites.*2 rows"),
        (lambda: tso.max_pool(UNSORTED, 2), "row 1.*from_coords"),
        (lambda: tso.global_pool(UNSORTED), "row 1.*from_coords"),
        (lambda: tso.broadcast([[1], [2]], UNSORTED), "row 1.*from_coords"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()
