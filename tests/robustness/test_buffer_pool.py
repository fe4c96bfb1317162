"""Users can bound the pool of freed buffers, and release it."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso

MEGABYTE = 2**20


def free_a_buffer(megabytes):
    half = tf.ones([megabytes * MEGABYTE // 8, 1])
    assert np.all(tso.concat([half, half], 1)[-1] == 1)


def test_buffers_are_kept_within_the_limit_until_cleared():
    before = tso.limit_buffer_pool(40 * MEGABYTE)
    try:
        tso.clear_buffer_pool()
        for _ in range(3):
            free_a_buffer(32)
        free_a_buffer(64)
        assert tso.clear_buffer_pool() == 32 * MEGABYTE
        free_a_buffer(32)
        assert tso.limit_buffer_pool(0) == 40 * MEGABYTE
        free_a_buffer(8)
        assert tso.clear_buffer_pool() == 0
    finally:
        tso.limit_buffer_pool(before)
    with pytest.raises(ValueError, match="max_bytes"):
        tso.limit_buffer_pool(-1)
