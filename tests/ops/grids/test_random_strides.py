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


def gaps(starts):
    return [np.diff(vector).tolist() for vector in starts]


@pytest.mark.parametrize("windows", [1, 2, 3, 4, 11, 30])
@pytest.mark.parametrize(("size", "stride"), [(2, 2), (3, 2), (3, 3)])
def test_a_third_of_the_gaps_shrink_and_a_third_grow(windows, size, stride):
    extent = (windows - 1) * stride + size
    [starts] = tso.random_starts(grid_at([[0]], extent=[extent]), size, strides=stride)
    changed, kept = windows // 3, windows - 1 - 2 * (windows // 3)
    assert sorted(np.diff(starts) - stride) == [-1] * changed + [0] * kept + [1] * changed
    assert (starts[0], starts[-1] + size) == (0, extent)


def test_seeds_repeat_generators_advance_and_axes_differ():
    grid = grid_at([[0, 0]], extent=[60, 60])
    first, second = gaps(tso.random_starts(grid, 2, seed=3))
    assert first != second
    assert gaps(tso.random_starts(grid, 2, seed=3)) == [first, second]
    generator = keras.random.SeedGenerator(3)
    draw = tf.function(lambda: tso.random_starts(grid, 2, seed=generator))
    assert gaps(draw()) != gaps(draw())


def test_a_stride_of_one_stays_regular():
    starts = tso.random_starts(grid_at([[0, 0]], extent=[60, 60]), 3, strides=(1, 2))
    assert [len(vector) for vector in starts] == [1, 29]


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize(
    ("size", "stride", "dilation", "padding", "before"),
    [(2, 2, 1, "valid", 0), (3, 2, 1, 1, 1), (2, 3, 2, "valid", 0), (4, 2, 1, "same", 1)],
)
def test_against_the_definition(rng, size, stride, dilation, padding, before, bounded):
    grid = random_grid(rng, (20, 400), 150, 3, bounded=bounded)
    window = {"strides": stride, "padding": padding, "dilation_rate": dilation}
    starts = tso.random_starts(grid, size, seed=0, **window)
    coords, sizes = grid["coords"].numpy(), (size, size)

    # Every window in reach, as a map from where it starts to its number.
    numbered = []
    for vector in map(np.array, starts):
        laps = [0] if bounded else range(-3, 3)
        period = vector[-1] + stride
        numbered.append(
            {s + n * period: i + n * len(vector) for n in laps for i, s in enumerate(vector)}
        )
    corners = reference.reached_sites(coords, sizes, 1, dilation, before, (-1, -1))
    corners = np.array([c for c in corners if c[1] in numbered[0] and c[2] in numbered[1]])
    sites = [[b, numbered[0][x], numbered[1][y]] for b, x, y in corners]
    pairs = reference.pairs(coords, corners, sizes, 1, dilation, before)

    features, kernel = grid["features"], normal(rng, (*sizes, 3, 3))
    upstream = normal(rng, (len(sites), 3))
    output, grads = with_gradients(
        lambda x, k: tso.conv({**grid, "features": x}, k, starts=starts, **window),
        [features, kernel],
        upstream,
    )
    assert_equal(output["coords"], sites)
    assert_equal(output["shape"], tso.conv(grid, kernel, **window)["shape"])
    expected = reference.convolve(numbers(features), numbers(kernel), pairs, numbers(upstream))
    tf.nest.map_structure(assert_close, (output["features"], *grads), expected)

    coarse = {**output, "features": upstream}
    back = tso.conv_transpose(coarse, kernel, target=grid, starts=starts, **window)
    assert_close(back["features"], expected[1])

    pooled, [grad] = with_gradients(
        lambda x: tso.max_pool({**grid, "features": x}, size, starts=starts, **window),
        [features],
        upstream,
    )
    expected = reference.pool(numbers(features), pairs, numbers(upstream), "max")
    tf.nest.map_structure(assert_close, (pooled["features"], grad), expected)
    spread = tso.unpool(coarse, grid, size, starts=starts, **window)["features"]
    assert_close(spread, reference.pool(numbers(features), pairs, numbers(upstream), "sum")[1])


def test_a_draw_neither_uses_nor_spoils_the_regular_table(rng):
    grid = tso.build_pyramid(random_grid(rng, (30, 30), 200, 1))
    regular = tso.max_pool(grid, 2)
    uneven = tso.max_pool(grid, 2, starts=tso.random_starts(grid, 2, seed=0))
    assert not np.array_equal(uneven["coords"], regular["coords"])
    tf.nest.map_structure(assert_equal, tso.max_pool(grid, 2), regular)


def test_one_trace_serves_every_size(rng):
    def down_and_up(grid):
        starts = tso.random_starts(grid, 2, seed=5)
        return tso.unpool(tso.avg_pool(grid, 2, starts=starts), grid, 2, starts=starts)

    traced = tf.function(down_and_up, input_signature=[grid_signature(2, 2)])
    for extent, count in (((2, 2), 0), ((2, 9), 5), ((40, 17), 200)):
        grid = random_grid(rng, extent, count, 2)
        tf.nest.map_structure(assert_equal, traced(grid), down_and_up(grid))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"starts": [[1, 3]]}, "`starts` must rise from 0"),
        ({"starts": [[2]]}, "`starts` must rise from 0"),
        ({"starts": [[0, 2, 2]]}, "`starts` must rise from 0"),
        ({"starts": [[]]}, "`starts` must rise from 0"),
        ({"starts": [0, 2]}, "`starts`.*1 axes"),
        ({"starts": [[0, 1]], "target": grid_at([[0]])}, "`starts`.*`target`"),
    ],
)
def test_bad_starts_are_named(arguments, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.max_pool(grid_at([[0]]), 2, **arguments)


@pytest.mark.parametrize("traced", [False, True])
def test_an_inverse_finds_its_own_draw(rng, traced):
    grid, kernel = random_grid(rng, (30,), 20, 1), tf.ones([2, 1, 1])
    draws = [tso.random_starts(grid, 2, seed=seed) for seed in (0, 1)]

    def down_and_up(grid, tells):
        all_starts = [None, *draws]
        levels = [tso.max_pool(grid, 2, starts=starts) for starts in all_starts]
        tso.clear_table_cache()
        results = []
        for coarse, starts in zip(levels, all_starts, strict=True):
            given = {"starts": starts} if tells else {}
            coarse = tso.submanifold_conv(coarse, kernel)
            grown = tso.conv(coarse, kernel, padding="same")
            results.append(tso.unpool(coarse, grid, 2, **given))
            results.append(tso.conv_transpose(grown, kernel, strides=2, target=grid, **given))
        return [result["features"] for result in results]

    expected = down_and_up(grid, True)
    assert not np.array_equal(expected[0], expected[2])
    function = tf.function(down_and_up, autograph=False) if traced else down_and_up
    tf.nest.map_structure(assert_equal, function(grid, False), expected)


def test_layers_find_the_draw_in_training(rng):
    fine = tso.layers.GridInput(1, 1)
    coarse, starts = tso.layers.RandomizedStrideMaxPool(2, return_starts=True)(fine)
    up = tso.layers.Unpool(2)
    model = keras.Model(fine, [up(coarse, target=fine), up(coarse, target=fine, starts=starts)])
    found, told = tf.function(model)(random_grid(rng, (30,), 20, 1), training=True)
    assert_equal(found["features"], told["features"])


@pytest.mark.parametrize(
    "up",
    [
        lambda coarse, fine: tso.unpool(tso.prune(coarse, coarse["features"] > 0), fine, 2),
        lambda coarse, fine: tso.unpool(tso.max_pool(coarse, 2), fine, 4),
        lambda coarse, fine: tso.conv_transpose(coarse, tf.ones([2, 1, 1]), strides=2),
    ],
    ids=["pruned", "two levels at once", "no target"],
)
def test_an_inverse_that_cannot_find_the_draw_is_refused(rng, up):
    grid = random_grid(rng, (32,), 20, 1)
    coarse = tso.max_pool(grid, 2, starts=tso.random_starts(grid, 2, seed=0))
    with pytest.raises(ValueError, match="`return_starts=True`"):
        up(coarse, grid)
    assert up(tso.max_pool(grid, 2), grid)["shape"][1] == 32


def test_a_stride_of_one_has_nothing_to_draw():
    with pytest.raises(ValueError, match="`strides` above 1"):
        tso.layers.RandomizedStrideConv(4, 2)
