"""Trilinear interpolation in stock ops, traced. Every form finds its corners by sorted keys."""

import itertools

import numpy as np
import tensorflow as tf

from benchmarks import workloads

_PITCH = np.array([2**40, 2**20, 1])
_STEPS = np.array(list(itertools.product((0, 1), repeat=3)))


def _corners(sites, points, size):
    """Rows and weights `[P, 8]`. An absent corner has weight 0."""
    keys = tf.reduce_sum(sites * _PITCH, 1)
    scaled = points / size - 0.5
    fractions = scaled - tf.floor(scaled)
    wanted = (
        tf.reduce_sum(tf.cast(tf.floor(scaled), tf.int64) * _PITCH, 1)[:, None] + _STEPS @ _PITCH
    )
    rows = tf.searchsorted(keys, tf.reshape(wanted, [-1]), out_type=tf.int64)
    rows = tf.reshape(tf.minimum(rows, tf.size(keys, tf.int64) - 1), [-1, 8])
    weights = tf.cast(tf.gather(keys, rows) == wanted, tf.float32)
    for axis in range(3):
        fraction = fractions[:, axis : axis + 1]
        weights *= tf.where(_STEPS[:, axis] == 1, fraction, 1 - fraction)
    return rows, weights


def _gathers(features, rows, weights):
    return tf.add_n([tf.gather(features, rows[:, k]) * weights[:, k : k + 1] for k in range(8)])


def _sparse_product(features, rows, weights):
    present = tf.where(weights > 0)
    indices = tf.stack([present[:, 0], tf.gather_nd(rows, present)], 1)
    shape = [tf.shape(rows, tf.int64)[0], tf.shape(features, tf.int64)[0]]
    matrix = tf.SparseTensor(indices, tf.gather_nd(weights, present), shape)
    return tf.sparse.sparse_dense_matmul(matrix, features)


FORMS = {
    "gathers": _gathers,
    "gathers under XLA": tf.function(_gathers, jit_compile=True),
    "sparse product": _sparse_product,
}


def interpolate(scan, channels, form):
    sites, size = workloads.voxels(scan), workloads.voxel_size(scan)
    inputs = workloads.random(len(sites), channels), sites, workloads.points(scan)
    inputs = [tf.constant(values) for values in inputs]
    step = tf.function(lambda x, sites, points: FORMS[form](x, *_corners(sites, points, size)))
    return lambda: step(*inputs)
