"""Which convolution runs on which card, and what its bits may depend on."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.simulator.journal import card
from tests.helpers import assert_close, assert_equal, normal, random_grid, with_gradients
from tests.ops.grids.test_tf32 import tf32
from tf_sparse_ops.ops.plumbing.library import raw_ops


@pytest.fixture
def convolve(rng):
    grid, kernel = random_grid(rng, (9, 9), 50, 8), normal(rng, (3, 3, 8, 8))

    def call(dtype=tf.float32):
        cast = {**grid, "features": tf.cast(grid["features"], dtype)}
        return tso.submanifold_conv(cast, kernel)["features"].numpy()

    return call


def test_tf32_needs_the_switch_and_architecture_80(convolve):
    exact = convolve()
    with tf32():
        assert np.abs(convolve() - exact).max() > 1e-4
        with card(architecture=75):
            assert_equal(convolve(), exact)


@pytest.mark.parametrize("architecture", [70, 75])
@pytest.mark.parametrize(("dtype", "tolerance"), [(tf.float16, 2e-3), (tf.bfloat16, 2e-2)])
def test_half_types_work_on_old_cards(convolve, architecture, dtype, tolerance):
    with card(architecture):
        assert_close(convolve(dtype), convolve(), tolerance)


def test_bits_depend_on_neither_the_row_order_nor_the_threads(rng):
    grid, kernel = random_grid(rng, (40, 40), 2000, 8), normal(rng, (3, 3, 8, 8))
    sites = grid["coords"], grid["shape"]
    window = {"size": [3, 3], "strides": [1, 1], "dilations": [1, 1], "padding": "same"}
    table, order, *_ = raw_ops.sparse_ops_rulebook(*sites, sites[:1], sites[1:], **window)

    def run(order):
        def convolve(features, kernel):
            return raw_ops.sparse_ops_sparse_conv(
                features, kernel, table, order, [], symmetric=True
            )

        return with_gradients(convolve, [grid["features"], kernel], grid["features"])

    first = run(order)
    for other in (order, order[:0]):
        tf.nest.map_structure(assert_equal, run(other), first)
