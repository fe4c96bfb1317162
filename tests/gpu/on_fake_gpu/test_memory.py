import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso


def test_an_output_larger_than_the_gpu_is_refused_before_it_is_asked_for():
    grid, _ = tso.from_coords([[0, 1, 2]], np.ones((1, 1), np.float32))
    with pytest.raises(
        tf.errors.ResourceExhaustedError, match=r"needs 40 GB, and TensorFlow has [\d.]+ GB"
    ):
        tso.to_dense(grid, extent=10**5)
    assert tso.to_dense(grid, extent=3)[0, 1, 2, 0] == 1
