import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import (
    DTYPES,
    assert_close,
    assert_equal,
    normal,
    random_grid,
    with_gradients,
)
from tests.ops.grids.test_pool import check


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize(("count", "batch"), [(3000, 1), (3000, 7), (300, 5000)])
def test_global_pool(rng, reduce, dtype, count, batch):
    grid = random_grid(rng, (99, 99), count, 5, dtype, batch)
    pairs = reference.sample_pairs(grid["coords"].numpy())
    pooling = "active" if reduce == "mean" else reduce
    check(rng, grid, lambda x: tso.global_pool(x, reduce=reduce), pooling, pairs)


@pytest.mark.parametrize(("reduce", "first"), [("mean", -2), ("sum", -4), ("max", -1)])
def test_empty_samples_keep_their_rows(reduce, first):
    grid, _ = tso.from_coords([[0, 0], [0, 1]], [[-1.0], [-3.0]], shape=[3, 2])
    assert_equal(tso.global_pool(grid, reduce=reduce), [[first], [0], [0]])


def test_a_sample_is_pooled_alike_in_any_batch(rng):
    grid, other = (random_grid(rng, (99, 99), count, 3, batch=1) for count in (5000, 77))
    assert_equal(tso.global_pool(tso.append([other, grid]))[1:], tso.global_pool(grid))


def test_a_million_rows_are_summed_accurately():
    grid = tso.from_dense(tf.fill([1, 1000, 1000, 1], 0.1))
    assert_close(tso.global_pool(grid, reduce="sum"), [[1e5]])


def test_broadcast(rng):
    grid, values = random_grid(rng, (9,), 12, 1, batch=4), normal(rng, (4, 3))
    sample = grid["coords"][:, 0]
    output, [grad] = with_gradients(lambda x: tso.broadcast(x, grid), [values], np.ones)
    assert_equal(output["features"], tf.gather(values, sample))
    assert_equal(grad[:, 0], np.bincount(sample, minlength=4))
