"""The fake GPU's library counts what kernels ask of device memory."""

import tensorflow as tf

from tests.gpu.fake_gpu.counters import take_counts
from tf_sparse_ops._ops.plumbing.library import raw_ops


def test_plain_loads_and_stores_are_counted_until_taken():
    values = tf.constant([5.0, 6.0, 7.0])
    index = tf.constant(2, tf.int64)
    pick = raw_ops.source().pick_right_in_kernel
    # Reading the result also ends any work that earlier tests left on the stream.
    pick(values, index).numpy()
    take_counts()

    pick(values, index).numpy()
    # The kernel loads the index and one value, and stores that value.
    assert take_counts().global_bytes == 8 + 4 + 4
    assert take_counts().global_bytes == 0
