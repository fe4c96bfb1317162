"""Tensors past 2^31 elements. They need 16 GB, so they run only with TFSO_HUGE_TESTS=1."""

import os

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal, with_gradients
from tf_sparse_ops._ops.grids.batch_norm import batch_norm

pytestmark = pytest.mark.skipif(
    not os.environ.get("TFSO_HUGE_TESTS"), reason="TFSO_HUGE_TESTS is not set"
)
ROWS, CHANNELS = 2**24 + 8, 128


def line(dtype):
    """Row r of one channel holds r % 8."""
    rows = tf.range(ROWS, dtype=tf.int64)
    coords = tf.stack([tf.zeros_like(rows), rows], 1)
    return {"features": tf.cast(rows[:, None] % 8, dtype), "coords": coords, "shape": [1, ROWS]}


def test_convolution_writes_and_reads_the_last_rows():
    wide = tso.submanifold_conv(line(tf.float32), np.ones((1, 1, CHANNELS)))
    assert_equal(wide["features"][-2:], [[6] * CHANNELS, [7] * CHANNELS])
    last_row = tf.one_hot([ROWS - 1], ROWS)[0, :, None]
    narrow, [grad] = with_gradients(
        lambda k: tso.submanifold_conv(wide, k), [tf.ones([3, CHANNELS, 1])], last_row
    )
    assert_equal(narrow["features"][-1], [13 * CHANNELS])
    assert_equal(grad[:, -1, 0], [6, 7, 0])
    assert_equal(tso.to_points(wide, [ROWS - 1]), [[7] * CHANNELS])


def test_pooling_and_grid_operations():
    wide = line(tf.float32)
    wide["features"] = tf.tile(wide["features"], [1, CHANNELS])
    assert_equal(tso.global_pool(wide), [[3.5] * CHANNELS])
    assert_equal(tso.prune(wide, wide["coords"][:, 1] == ROWS - 1)["features"], [[7] * CHANNELS])
    coarse = tso.max_pool(wide, 8)
    del wide
    assert_equal(tso.unpool(coarse, line(tf.float32), 8)["features"][-1], [7] * CHANNELS)


def test_dense_and_back():
    grid, _ = tso.from_coords(
        [[0, 2**31 - 2], [1, 7]], np.float16([[3], [5]]), shape=[2, 2**31 - 1]
    )
    tf.nest.map_structure(assert_equal, tso.from_dense(tso.to_dense(grid)), grid)


def test_batch_norm():
    """The variance of 0 to 7 is 5.25, so this epsilon makes the deviation 4."""
    x, ones = tf.tile(line(tf.float16)["features"], [1, CHANNELS]), np.ones(CHANNELS)
    y, mean, _ = batch_norm(
        x, ones, ones, ones, ones, epsilon=16 - 5.25, negative_slope=0, training=True
    )
    assert_equal(mean, 3.5 * ones)
    assert_equal(y[-1], (1 + 3.5 / 4) * ones)


def test_concat_and_unpack():
    half = tf.tile(tf.cast(line(tf.float32)["features"], tf.uint8)[:, None], [1, 1, CHANNELS // 2])
    joined = tso.concat([half, half + 1], 1)
    assert_equal(joined[-1, :, -1], [7, 8])
    assert_equal(tso.unpack(joined, axis=1)[1][-1], [8] * (CHANNELS // 2))


def test_iou():
    boxes = tf.cast([[0, 0, 2, 1 + i % 2] for i in range(47_000)], tf.float16)
    assert_equal(tso.bbox_overlaps(boxes, boxes)[-2:, -2:], [[1, 0.5], [0.5, 1]])
