"""Compares results with what is expected."""

import numpy as np
import tensorflow as tf

from tf_sparse_ops._checks.tolerances import FROM_EXACT
from tf_sparse_ops._ops.records.record import DTYPES

TOLERANCE = {dtype: FROM_EXACT[dtype.name] for dtype in DTYPES}
BAD_INPUT = (ValueError, TypeError, tf.errors.InvalidArgumentError)


def numbers(tensor):
    """The values as a float64 array."""
    with np.errstate(invalid="ignore"):  # Converting a signalling NaN would warn.
        return np.asarray(tf.convert_to_tensor(tensor)).astype(np.float64)


def assert_close(actual, expected, tolerance=None, *, equal_nan=False):
    """The tolerance is a share of the largest finite expected value, and follows `actual`'s dtype.

    An infinity must be matched exactly. NaN fails unless `equal_nan` says that some are meant, and
    even then there must be a number to compare.
    """
    actual = tf.convert_to_tensor(actual)
    expected = np.asarray(expected).astype(np.float64)
    assert tuple(actual.shape) == expected.shape
    assert expected.size == 0 or not np.isnan(expected).all(), "The reference is all NaN."
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    bound = (tolerance or TOLERANCE[actual.dtype]) * scale
    np.testing.assert_allclose(numbers(actual), expected, rtol=0, atol=bound, equal_nan=equal_nan)


def assert_equal(actual, expected):
    actual, expected = (np.asarray(x.numpy() if tf.is_tensor(x) else x) for x in (actual, expected))
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual, expected)


def count_ops(graph, op_type):
    return sum(op.type == op_type for op in graph.get_operations())
