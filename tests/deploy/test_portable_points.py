"""The portable forms between points and sites, on empty, crowded and stray input."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.stock_forms import compare
from tests.helpers import assert_close, assert_equal, with_gradients
from tf_sparse_ops._deploy.portable.export import STOCK_FORMS
from tf_sparse_ops._ops.plumbing.library import raw_ops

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


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16])
def test_modes(rng, dtype):
    def case(count):
        values = rng.choice([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan], (count, 3))
        return [tf.constant(rng.uniform(0, 9, (count, 1))), tf.cast(values, dtype)]

    def modes(points, values):
        return tf.cast(tso.voxelize(points, values, 1, reduce="mode")[0]["features"], tf.float32)

    compare(modes, case(50), case(1), case(0))


def test_interpolation_and_lookup_with_strays_and_empty_input(rng):
    def case(sites, count):
        points = rng.uniform(-1, 5, (count, 3))
        points[::5], points[1::5, 0] = np.nan, 1e300
        wanted = rng.choice([-(2**63), -1, 0, 0, 0, 1, 2**63 - 1], (9 * count, 4))
        return [tf.constant(x) for x in (rng.uniform(0, 4, (sites, 3)), points, wanted)]

    def read(cloud, points, wanted):
        grid, _ = tso.voxelize(cloud, cloud, 1)
        return tso.interpolate(grid, points, 1, normalize=True), tso.lookup(grid, wanted)

    compare(read, case(50, 30), case(0, 5), case(5, 0))


@pytest.mark.parametrize("curve", ["z", "z-trans", "hilbert", "hilbert-trans"])
def test_curves(rng, curve):
    def codes(coords):
        return tso.curve_codes(tso.from_coords(coords, None)[0], curve)

    sizes = [(2**19, 20), (2, 20), (1, 3), (1, 0)]
    compare(
        codes, *([tf.constant(rng.integers(0, [3, n, n, n], (count, 4)))] for n, count in sizes)
    )
