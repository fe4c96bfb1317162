"""Parts of a training step."""

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks.workloads import random


def _with_gradient(loss, points, classes):
    @tf.function
    def step(labels, logits):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = loss(labels, logits)
        return value, tf.convert_to_tensor(tape.gradient(value, logits))

    labels = tf.constant(np.random.default_rng(0).integers(classes, size=points))
    logits = tf.constant(random(points, classes))
    return lambda: step(labels, logits)


def lovasz(points, classes):
    return _with_gradient(tso.losses.LovaszSoftmax(from_logits=True), points, classes)


def stock_lovasz(points, classes):
    """In stock ops. It has less to do: no checks, no weights, and every class is present."""

    def loss(labels, logits):
        truth = tf.one_hot(labels, classes, axis=0)
        errors = tf.abs(truth - tf.transpose(tf.nn.softmax(logits)))
        order = tf.argsort(tf.stop_gradient(errors), direction="DESCENDING", stable=True)
        hits = tf.cast(tf.gather(truth, order, batch_dims=1), tf.float64)
        total = tf.reduce_sum(hits, 1, keepdims=True)
        missed = 1 - (total - tf.cumsum(hits, 1)) / (total + tf.cumsum(1 - hits, 1))
        steps = tf.cast(missed - tf.pad(missed, [[0, 0], [1, 0]])[:, :-1], tf.float32)
        return tf.reduce_sum(tf.gather(errors, order, batch_dims=1) * steps) / classes

    return _with_gradient(loss, points, classes)


def linear_kernel_gradient(rows, channels):
    """Nothing reads the layer's output, so the graph drops the forward pass."""
    layer = tso.layers.Linear(channels, use_bias=False)
    coords = tf.stack([tf.zeros(rows, tf.int32), tf.range(rows)], 1)
    grid, _ = tso.from_coords(coords, random(rows, channels))
    layer(grid)

    @tf.function
    def step(grid, upstream):
        with tf.GradientTape() as tape:
            output = layer(grid)["features"]
        return tape.gradient(output, layer.kernel, upstream)

    upstream = grid["features"] + 1
    return lambda: step(grid, upstream)
