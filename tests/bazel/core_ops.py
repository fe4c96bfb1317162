"""Finds the library that Bazel built, and runs the four core ops without the Python package."""

import numpy as np
import tensorflow as tf
from runfiles import Runfiles

ops = tf.load_op_library(
    Runfiles.Create().Rlocation("tf_sparse_ops/tf_sparse_ops/libtf_sparse_ops.so")
)
assert_equal = np.testing.assert_array_equal

assert_equal(ops.sparse_ops_concat([[[1], [2]], [[3], [4]]], 1), [[1, 3], [2, 4]])
assert_equal(ops.sparse_ops_unpack([[1, 2], [3, 4]], 2, 1), [[1, 3], [2, 4]])
assert_equal(ops.sparse_ops_bbox_overlaps([[0.0, 0, 2, 2]], [[0.0, 0, 2, 1]]), [[0.5]])

table, order, coords, _ = ops.sparse_ops_rulebook(
    [[0, 0], [0, 1], [0, 5]], [1, -1], [], [], size=[2], strides=[2], dilations=[1], padding="valid"
)
output = ops.sparse_ops_sparse_conv([[1.0], [2], [4]], [[[1.0]], [[10]]], table, order, [])
assert_equal(coords, [[0, 0], [0, 2]])
assert_equal(output, [[21], [40]])
