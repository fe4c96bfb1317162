"""The portable forms of the searches among points."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import neighbors_reference as reference
from tests.deploy.stock_forms import compare, portable
from tests.helpers import BAD_INPUT
from tests.helpers.inputs import padded, ragged


def everything(points, queries):
    indices, distances = tso.knn(points, 5, queries=queries, radius=4)
    nearest = tso.gather_points(points, indices)
    return indices, distances, nearest, tso.farthest_points(points, 9)


@pytest.mark.parametrize("layout", [lambda samples: tf.constant(samples[0]), padded, ragged])
def test_awkward_and_empty_clouds(rng, layout):
    def batch(cloud, lengths):
        return layout([cloud(rng, 40, 3)[:n] for n in lengths])

    cases = [[batch(c, [40, 0, 3]), batch(c, [7, 2, 0])] for c in reference.CLOUDS.values()]
    cases += [
        [batch(reference.CLOUDS["uniform"], n) for n in pair] for pair in [([0], [2]), ([2], [0])]
    ]
    compare(everything, *cases)


def test_more_queries_than_a_block_holds(rng):
    compare(everything, [tf.constant(rng.random((n, 3))) for n in (3000, 1000)])


def test_what_the_ops_refuse():
    points, indices = tf.zeros([2, 3, 3]), tf.zeros([2, 1], tf.int64)
    with pytest.raises(BAD_INPUT, match="same number of samples"):
        portable(everything, points, points)(points, points[:1])
    gather = portable(tso.gather_points, points, indices)
    with pytest.raises(BAD_INPUT, match="in their own sample"):
        gather(points, indices + np.array([[3], [0]]))
