"""Tables are built once for a set of sites, serve only those, take bounded memory, and change
nothing but speed."""

import collections
import gc
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_equal, count_ops, grid_signature, normal, random_grid
from tf_sparse_ops._ops.plumbing.library import raw_ops

WINDOWS = [((1, 3, 3), 1), ((3, 1, 3), 1), ((3, 3, 3), 1), ((3, 3, 3), 2)]


@pytest.fixture
def built():
    """Weak references to the tables that each of the two ops has made, and to their `order`."""
    tables = collections.defaultdict(list)
    library = raw_ops.source()

    class Recorder:
        def __getattr__(self, raw_name):
            op, name = getattr(library, raw_name), raw_name.removeprefix("sparse_ops_")

            def recorded(*args, **kwargs):
                outputs = op(*args, **kwargs)
                tables[name].append(weakref.ref(outputs[0]))
                tables["order"].append(weakref.ref(outputs[1]))
                return outputs

            return recorded if name in ("rulebook", "reverse_rulebook") else op

    with raw_ops.replaced_by(Recorder()):
        yield tables


def alone(grid):
    return {key: value.numpy() for key, value in grid.items()}


def test_windows_on_one_grid_do_not_mix(rng):
    kernels = [normal(rng, (*size, 2, 2)) for size, _ in WINDOWS]

    def convolve(grid, index):
        return tso.submanifold_conv(grid, kernels[index], dilation_rate=WINDOWS[index][1])[
            "features"
        ]

    def together(grid):
        return [convolve(grid, index % 4) for index in range(8)]

    traced = tf.function(together, input_signature=[grid_signature(2, 3)])
    for _ in range(2):
        grid = random_grid(rng, (6, 6, 6), 150, 2)
        for outputs in (together(grid), traced(grid)):
            for index, output in enumerate(outputs):
                assert_equal(output, convolve(alone(grid), index % 4))
    assert count_ops(traced.get_concrete_function().graph, "SparseOps>Rulebook") == 4


def test_the_same_coords_under_another_shape_get_their_own_table(rng):
    grid, kernel = random_grid(rng, (8,), 12, 1), normal(rng, (3, 1, 1))
    for extent in (8, 9):
        reshaped = {**grid, "shape": tf.constant([2, extent])}
        outputs = [
            tso.conv(x, kernel, strides=2, padding="same") for x in (reshaped, alone(reshaped))
        ]
        tf.nest.map_structure(assert_equal, *outputs)


def test_changing_targets_get_their_own_tables_and_are_not_kept(rng, built):
    grid, kernel = random_grid(rng, (8, 8), 40, 1), normal(rng, (3, 3, 1, 1))
    for _ in range(10):
        target = random_grid(rng, (8, 8), 40, 1)
        outputs = [tso.conv(x, kernel, target=target) for x in (grid, alone(grid))]
        tf.nest.map_structure(assert_equal, *outputs)
    assert sum(table() is not None for table in built["rulebook"]) <= 2


def training_step(unet, grid):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(unet(grid, training=True)["features"] ** 2)
    return tape.gradient(loss, unet.trainable_variables)


@pytest.mark.parametrize("traced", [False, True])
def test_a_unet_builds_each_table_once(rng, built, traced):
    unet, grid = tso.models.UNet([4, 4, 4]), random_grid(rng, (16, 16), 99, 2)
    unet(alone(grid))
    built.clear()
    step = tf.function(training_step, autograph=False) if traced else training_step
    step(unet, grid)
    assert {name: len(tables) for name, tables in built.items() if name != "order"} == {
        "rulebook": 5,
        "reverse_rulebook": 2,
    }


def test_tables_die_with_their_grid_without_the_garbage_collector(rng, built):
    grid, kernel = random_grid(rng, (16, 16), 99, 1), np.ones((2, 2, 1, 1))
    gc.disable()
    try:
        coarse = tso.conv(tso.submanifold_conv(grid, kernel), kernel, strides=2)
        tso.conv_transpose(coarse, kernel, strides=2, target=grid)
        tables = built["rulebook"] + built["reverse_rulebook"]
        assert [table() is not None for table in tables] == [True] * 3
        del grid, coarse
        assert [table() for table in tables] == [None] * 3
    finally:
        gc.enable()


def test_control_flow_and_captured_grids(rng):
    captured, kernel = random_grid(rng, (8, 8), 40, 2), tf.Variable(normal(rng, (2, 2, 2, 2)))

    def convolve(grid, features):
        return tso.submanifold_conv({**grid, "features": features}, kernel)["features"]

    def function(grid, flag):
        with tf.GradientTape() as tape:
            x = tf.cond(flag, lambda: convolve(grid, grid["features"]), lambda: grid["features"])
            [x] = tf.while_loop(
                lambda _: True, lambda x: [convolve(grid, x)], [x], maximum_iterations=2
            )
            x = convolve(captured, convolve(grid, x))
        return x, tape.gradient(x, kernel)

    for flag in (tf.constant(True), tf.constant(False)):
        traced, eager = tf.function(function)(captured, flag), function(captured, flag)
        tf.nest.map_structure(
            lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), traced, eager
        )


@pytest.fixture
def limit():
    """Sets the cache's limit for one test."""
    default = tso.limit_table_cache(0)
    tso.limit_table_cache(default)
    yield tso.limit_table_cache
    tso.limit_table_cache(default)


def live_bytes(built):
    tables = [table() for tables in built.values() for table in tables]
    return sum(4 * table.shape.num_elements() for table in tables if table is not None)


def test_one_coords_under_many_shapes_keeps_few_tables(rng, built):
    grid = random_grid(rng, (8, 8), 40, 1)
    for extent in range(8, 608):
        reshaped = {**grid, "shape": tf.constant([2, extent, 8])}
        tso.submanifold_conv(reshaped, np.ones((3, 3, 1, 1)))
        tso.max_pool(reshaped, 2)
    assert len(built["rulebook"]) == 1200
    assert sum(table() is not None for table in built["rulebook"]) == 2 * 16


def test_the_default_limit_is_the_documented_one(limit):
    assert limit(0) == 512 * 2**20


def test_a_table_over_the_limit_dies_with_its_result_and_evicts_nothing(rng, built, limit):
    grid = random_grid(rng, (30, 30, 30), 500, 1)
    limit(2**20)
    tso.submanifold_conv(grid, np.ones((3, 3, 3, 1, 1)))
    small = live_bytes(built)
    tso.conv(grid, np.ones((7, 7, 7, 1, 1)))
    assert live_bytes(built) == small > 0


def test_the_least_recently_used_tables_go_first(rng, built, limit):
    kernel = np.ones((3, 1, 1))
    grids = [tso.from_coords([[0, x] for x in range(100)], None)[0] for _ in range(6)]
    tso.submanifold_conv(grids[0], kernel)
    size = live_bytes(built)
    limit(3 * size)
    for grid in grids[1:]:
        tso.submanifold_conv(grid, kernel)
        tso.submanifold_conv(grids[0], kernel)
        assert live_bytes(built) <= 3 * size
    assert len(built["rulebook"]) == len(grids)
    assert built["rulebook"][-1]() is not None


def test_tables_can_be_released_while_their_grid_lives(rng, built):
    grid = tso.build_pyramid(random_grid(rng, (16, 16), 99, 1))
    assert live_bytes(built) > 0
    tso.clear_table_cache()
    assert live_bytes(built) == 0
    assert len(tso.max_pool(grid, 2)["coords"]) > 0


@pytest.mark.parametrize("max_bytes", [0, 3000])
def test_the_limit_changes_no_bit(rng, limit, max_bytes):
    unet, grid = tso.models.UNet([4, 4, 4], residual=True), random_grid(rng, (16, 16), 99, 2)
    expected = training_step(unet, alone(grid))
    limit(max_bytes)
    tf.nest.map_structure(assert_equal, training_step(unet, grid), expected)


UNSORTED = {
    "features": tf.constant([[1.0], [2.0], [4.0]]),
    "coords": tf.constant([[1, 0], [0, 0], [1, 1]], tf.int64),
    "shape": tf.constant([2, 2]),
}
SORTED = {**UNSORTED, "coords": tf.constant([[0, 0], [1, 0], [1, 1]], tf.int64)}
KERNEL = np.ones((1, 1, 1), np.float32)

# Each would check the grid, if its result were used.
UNUSED_CALLS = {
    "submanifold_conv": lambda x: tso.submanifold_conv(x, KERNEL),
    "permutohedral_conv": lambda x: tso.permutohedral_conv(x, np.ones((3, 1, 1))),
    "conv to it": lambda x: tso.conv(SORTED, KERNEL, target=x),
    "unpool to it": lambda x: tso.unpool(SORTED, x, 1),
    "global_pool": tso.global_pool,
    "add": lambda x: tso.add([x, SORTED]),
    "build_pyramid": lambda x: tso.build_pyramid(x, levels=2),
}


@pytest.mark.parametrize("signature", [None, [grid_signature(1, 1)]], ids=["fixed", "open"])
@pytest.mark.parametrize("unused", UNUSED_CALLS)
def test_a_check_that_a_graph_prunes_does_not_stand_for_a_later_one(unused, signature):
    @tf.function(input_signature=signature, autograph=False)
    def pooled(grid):
        UNUSED_CALLS[unused](grid)
        return tso.global_pool(grid, reduce="sum")

    assert_equal(pooled(SORTED), [[1], [6]])
    with pytest.raises(BAD_INPUT, match="sorted"):
        pooled(UNSORTED)


@pytest.mark.parametrize(
    "sites_of",
    [lambda x: tso.submanifold_conv(x, KERNEL), lambda x: tso.append([x, x])],
    ids=["submanifold_conv", "append"],
)
def test_sites_that_an_op_only_handed_on_are_checked_under_other_features(sites_of):
    @tf.function(autograph=False)
    def counted(grid):
        output = sites_of(grid)
        ones = tf.ones_like(output["coords"][:, :1], tf.float32)
        return tso.global_pool({**output, "features": ones}, reduce="sum")

    assert_equal(counted(SORTED)[:2], [[1], [2]])
    with pytest.raises(BAD_INPUT, match="sorted"):
        counted(UNSORTED)


def test_a_graph_checks_the_rules_of_its_input_once():
    @tf.function(input_signature=[grid_signature(1, 1)], autograph=False)
    def pooled(grid):
        return [tso.global_pool(grid, reduce=reduce) for reduce in ("sum", "mean", "max")]

    ops = pooled.get_concrete_function().graph.get_operations()
    assert sum(op.type == "SparseOps>CheckGrids" and op.get_attr("check_rules") for op in ops) == 1
