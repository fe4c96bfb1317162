"""The portable forms on clouds with no site at all, and with a million points on one."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal, with_gradients
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.portable.export import STOCK_FORMS

SIGNATURE = [tf.TensorSpec([None, 1])] * 2


def portable(function):
    with raw_ops.replaced_by(STOCK_FORMS):
        return tf.function(function, autograph=False).get_concrete_function(*SIGNATURE)


@pytest.mark.parametrize("reduce", ["mean", "sum", "max", "first", "last", "unique"])
def test_the_gradient_through_a_cloud_that_is_all_dropped(reduce):
    def gradient(points, features):
        def network(features):
            grid, site = tso.voxelize(points, features, 1, reduce=reduce)
            if reduce == "mean":  # What follows the first op has no sites either.
                grid = tso.submanifold_conv(grid, tf.ones([3, 1, 1]))
                grid = tso.add([grid, tso.unpool(tso.max_pool(grid, 2), grid, 2)])
                grid = tso.broadcast(tso.global_pool(grid, reduce="max"), grid)
            return tso.to_points(grid, site)

        return with_gradients(network, [features], tf.ones_like(features))[1][0]

    traced = portable(gradient)
    for points in ([[np.nan]] * 3, np.zeros((0, 1))):
        points = tf.constant(points, tf.float32)
        assert_equal(traced(points, points), np.zeros(points.shape))
    points = tf.constant([[np.nan], [0.0], [1.0]])
    assert_close(traced(points, points), gradient(points, points))


@pytest.mark.parametrize(("reduce", "expected"), [("mean", 0.1), ("sum", 1e5)])
def test_a_million_points_in_one_voxel(reduce, expected):
    traced = portable(lambda *x: tso.voxelize(*x, 1, reduce=reduce)[0]["features"])
    assert_close(traced(tf.zeros([10**6, 1]), tf.fill([10**6, 1], 0.1)), [[expected]])
