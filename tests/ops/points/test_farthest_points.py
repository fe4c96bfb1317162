"""`farthest_points` against brute force."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import neighbors_reference as reference
from tests.helpers import BAD_INPUT, assert_equal, only_on_the_cpu
from tests.helpers.inputs import padded, ragged


@pytest.mark.parametrize("kind", reference.CLOUDS)
@pytest.mark.parametrize("seed", range(6))
def test_any_cloud(kind, seed):
    rng = np.random.default_rng(seed)
    axes, dtype = (3, 2, 3, 1, 4, 19)[seed], ("float32", "float64")[seed // 2 % 2]
    length, count = (int(most ** rng.uniform(0.3, 1)) for most in (300, 40))
    points = reference.CLOUDS[kind](rng, length, axes).astype(dtype)
    assert_equal(tso.farthest_points(points, count), reference.farthest_points(points, count))


@only_on_the_cpu
@pytest.mark.parametrize("kind", reference.CLOUDS)
@pytest.mark.parametrize(
    ("length", "count"), [(8, 9), (64, 64), (65, 70), (513, 513), (4100, 4100), (9000, 900)]
)
def test_trees_of_every_height_to_their_last_point(rng, kind, length, count):
    points = reference.CLOUDS[kind](rng, length, 3)
    assert_equal(tso.farthest_points(points, count), reference.farthest_points(points, count))


@pytest.mark.parametrize("as_batch", [padded, ragged])
def test_batches(rng, as_batch):
    samples = [rng.random((n, 3)) for n in (70, 0, 3, 17)]
    samples[0][:2] = np.nan
    wanted = [reference.farthest_points(points, 5) for points in samples]
    assert_equal(tso.farthest_points(as_batch(samples), 5), wanted)


@pytest.mark.parametrize(
    ("shape", "count"), [((0, 3), 2), ((4, 3), 0), ((0, 4, 3), 2), ((2, 0, 5), 1)]
)
def test_nothing(shape, count):
    assert_equal(tso.farthest_points(np.zeros(shape), count), np.full((*shape[:-2], count), -1))


def test_a_count_that_follows_the_cloud(rng):
    quarter = tf.function(
        lambda points: tso.farthest_points(points, tf.shape(points)[0] // 4),
        [tf.TensorSpec([None, 3], tf.float64)],
    )
    points = rng.random((22, 3))
    assert_equal(quarter(points), reference.farthest_points(points, 5))


@pytest.mark.parametrize("count", [-1, 0.25, np.array([2]), 2**31])
def test_a_bad_count_is_named(count):
    with pytest.raises(BAD_INPUT, match="`count` must"):
        tso.farthest_points(np.zeros((3, 2)), count)
