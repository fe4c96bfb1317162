"""The op. tests/training/test_lovasz.py holds the loss to its definition."""

import numpy as np
import pytest
import tensorflow as tf

from tests import lovasz_reference as reference
from tests.deploy.stock_forms import compare
from tests.helpers import BAD_INPUT, assert_close, assert_equal, with_gradients
from tf_sparse_ops._ops.arrays.lovasz import lovasz
from tf_sparse_ops._ops.plumbing.library import raw_ops


def loss_and_slopes(probabilities, labels, weights):
    loss, [slopes] = with_gradients(
        lambda x: lovasz(x, labels, weights), [tf.constant(probabilities)], 1
    )
    return loss, slopes


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", [*reference.SIZES, (20_000, 3)])
def test_against_numpy(rng, sizes, dtype):
    case = reference.random_case(rng, *sizes, dtype)
    for actual, wanted in zip(loss_and_slopes(*case), reference.lovasz(*case), strict=True):
        assert_close(actual, wanted)


def test_the_portable_form_agrees(rng):
    cases = [reference.random_case(rng, *sizes, "float32") for sizes in reference.SIZES]
    cases.append((np.zeros((0, 2), np.float32), np.zeros(0, np.int64), np.zeros(0, np.float32)))
    types = ([None, None], tf.float32), ([None], tf.int64), ([None], tf.float32)
    compare(
        lambda *case: tuple(raw_ops.sparse_ops_lovasz(*case)),
        *([tf.constant(part) for part in case] for case in cases),
        signature=[tf.TensorSpec(*each) for each in types],
    )


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (3, 2)])
def test_with_nothing_to_count_it_is_0(shape):
    loss, slopes = loss_and_slopes(np.ones(shape), np.zeros(shape[0], int), np.zeros(shape[0]))
    assert_equal(loss, 0)
    assert_equal(slopes, np.zeros(shape))


def test_a_probability_of_nan_shows_in_the_loss():
    assert np.isnan(lovasz(np.array([[np.nan], [0.5]]), np.zeros(2, int), np.ones(2)))


def test_each_point_needs_a_label():
    with pytest.raises(BAD_INPUT, match="`labels` must have shape"):
        lovasz(np.ones((3, 2)), np.zeros(2, int), np.ones(3))
