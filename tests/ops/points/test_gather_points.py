"""`gather_points` against NumPy's indexing."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_equal,
    check_gradients,
    check_second_derivatives,
    normal,
)
from tests.helpers.inputs import padded, ragged


def taken(features, indices):
    return np.concatenate([features, np.zeros_like(features, shape=(1, *features.shape[1:]))])[
        indices
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (7,), (4, 3), (2, 2, 2)])
def test_one_cloud(rng, dtype, shape):
    features, indices = normal(rng, (5, 3), dtype), rng.integers(-1, 5, shape)
    assert_equal(tso.gather_points(features, indices), taken(features.numpy(), indices))


@pytest.mark.parametrize("features_as", [padded, ragged])
@pytest.mark.parametrize("indices_as", [np.array, ragged])
def test_batches(rng, features_as, indices_as):
    samples = [rng.random((n, 3)) for n in (6, 0, 2)]
    indices = [rng.integers(-1, len(sample), (4, 2)) for sample in samples]
    output = tso.gather_points(features_as(samples), indices_as(indices))
    assert isinstance(output, tf.RaggedTensor) == (indices_as is ragged)
    for sample, (features, own) in enumerate(zip(samples, indices, strict=True)):
        assert_equal(output[sample], taken(features, own))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int32, np.int64, np.uint64])
def test_classes_keep_their_dtype_and_every_bit(dtype):
    ends = (False, True) if dtype is np.bool_ else (np.iinfo(dtype).min + 1, np.iinfo(dtype).max)
    classes = np.array([*ends, 1], dtype)
    output = tso.gather_points(classes, [1, 0, -1, 2], fill=1)
    assert output.dtype == dtype
    assert_equal(output, classes[[1, 0, 2, 2]])


def test_a_fill_of_nan_keeps_padding():
    assert_equal(
        tso.gather_points([[5_400_000.1]], [0, -1], fill=np.nan), [[5_400_000.1], [np.nan]]
    )


def test_gradients(rng):
    indices = rng.integers(-1, 3, (2, 5, 2))
    check_gradients(lambda x: tso.gather_points(x, indices), [rng.random((2, 3, 4))])

    def from_ragged(values):
        return tso.gather_points(tf.RaggedTensor.from_row_lengths(values, [3, 4]), indices)

    check_second_derivatives(from_ragged, [rng.random((7, 2))])


@pytest.mark.parametrize(
    ("features", "indices", "fill", "message"),
    [
        (np.zeros((2, 3, 1)), [[0], [3]], 0, "entry 1 is 3"),
        (np.zeros((3, 1)), [-2], 0, "entry 0 is -2"),
        (np.zeros((2, 3, 1)), [[0]], 0, "the 2 samples of `features`"),
        (np.zeros((3, 1)), [0.5], 0, "`indices` must be integers"),
        (np.zeros(3, np.uint8), [0], -1, "cannot hold a `fill` of -1"),
        (np.zeros(3, int), [0], np.nan, "cannot hold a `fill` of nan"),
    ],
)
def test_bad_arguments_are_named(features, indices, fill, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.gather_points(features, indices, fill=fill)


def test_an_index_cannot_reach_the_next_ragged_sample():
    with pytest.raises(BAD_INPUT, match="entry 0 is 1"):
        tso.gather_points(ragged([np.zeros((1, 2)), np.zeros((4, 2))]), [[1], [1]])
