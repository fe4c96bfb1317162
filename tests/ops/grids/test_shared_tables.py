"""Tables are built once for a set of sites, serve only those, and die with them."""

import collections
import gc
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal, count_ops, grid_signature, normal, random_grid
from tf_sparse_ops.ops.grids import table as rulebook

WINDOWS = [((1, 3, 3), 1), ((3, 1, 3), 1), ((3, 3, 3), 1), ((3, 3, 3), 2)]


@pytest.fixture
def built(monkeypatch):
    """Weak references to the tables that each of the two ops has made."""
    tables = collections.defaultdict(list)

    def record(name):
        op = getattr(rulebook.raw_ops, f"sparse_ops_{name}")

        def recorded(*args, **kwargs):
            outputs = op(*args, **kwargs)
            tables[name].append(weakref.ref(outputs[0]))
            return outputs

        monkeypatch.setattr(rulebook.raw_ops, f"sparse_ops_{name}", recorded)

    record("rulebook")
    record("reverse_rulebook")
    return tables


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
    assert {name: len(tables) for name, tables in built.items()} == {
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
