"""Prints how many bytes the process grew over many training steps, eager and then traced."""

import sys

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import process_bytes

steps, rng = int(sys.argv[1]), np.random.default_rng(0)
kernel = tf.Variable(tf.ones([3, 3, 8, 8]) / 72)
lasting, _ = tso.voxelize(rng.random((50, 2)), tf.ones([50, 8]), 0.01)


def step(points):
    with tf.GradientTape() as tape:
        grid, _ = tso.voxelize(points, tf.tile(points, [1, 4]), 0.01)
        coarse = tso.max_pool(tso.submanifold_conv(grid, kernel), 3, strides=2)
        fine = tso.conv_transpose(coarse, kernel, strides=2, target=grid)
        # A grid that outlives its targets must not collect their tables.
        loss = tso.global_pool(tso.add([fine, tso.conv(lasting, kernel, target=grid)]))
    return tape.gradient(loss, kernel)


def growth(function):
    sizes = []
    for count in (steps // 10, steps):
        for _ in range(count):
            function(tf.constant(rng.random((rng.integers(1, 6000), 2), np.float32)))
        sizes.append(process_bytes("VmRSS"))
    return sizes[1] - sizes[0]


print([growth(step), growth(tf.function(step, [tf.TensorSpec([None, 2])], autograph=False))])
