"""Traces a function with the stock forms, and compares it with the native ops."""

import numpy as np
import tensorflow as tf

from tests.helpers import assert_close, assert_equal
from tf_sparse_ops._deploy.portable.export import STOCK_FORMS
from tf_sparse_ops._ops.plumbing.library import raw_ops


def any_size(tensor):
    """A spec that fixes only the last axis."""
    if isinstance(tensor, tf.RaggedTensor):
        return tf.RaggedTensorSpec([None, *tensor.shape[1:]], tensor.dtype, 1)
    return tf.TensorSpec([None] * (tensor.shape.rank - 1) + tensor.shape[-1:], tensor.dtype)


def portable(function, *arguments, signature=None):
    """Traces `function` with the stock forms, by default for `arguments` of any size."""
    with raw_ops.replaced_by(STOCK_FORMS):
        traced = tf.function(lambda *inputs: function(*inputs), autograph=False)
        return traced.get_concrete_function(
            *(signature or tf.nest.map_structure(any_size, arguments))
        )


def compare(function, *cases, signature=None):
    """One portable trace must agree with the native ops on each case, a list of arguments."""
    traced = portable(function, *cases[0], signature=signature)
    assert b"SparseOps>" not in traced.graph.as_graph_def().SerializeToString()
    for arguments in cases:
        results = [tf.nest.flatten(f(*arguments), True) for f in (traced, function)]
        for actual, expected in zip(*results, strict=True):
            assert actual.dtype == expected.dtype
            if expected.dtype.is_floating and np.isfinite(tf.cast(expected, tf.float64)).all():
                assert_close(actual, expected)
            else:
                assert_equal(actual, expected)
