"""Makes tensors, grids and boxes."""

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso

DTYPES = [tf.float16, tf.bfloat16, tf.float32, tf.float64]


def normal(rng, shape, dtype=tf.float32):
    return tf.cast(rng.standard_normal(shape), dtype)


def random_grid(rng, extent, count, channels, dtype=tf.float32, batch=2, bounded=True):
    """At most `count` sites. An unbounded grid is centred on the origin."""
    positions = rng.integers(0, extent, (count, len(extent)))
    if not bounded:
        positions -= np.array(extent) // 2
    coords = np.unique(np.column_stack([rng.integers(0, batch, count), positions]), axis=0)
    return {
        "features": normal(rng, (len(coords), channels), dtype),
        "coords": tf.constant(coords, tf.int64),
        "shape": tf.constant([batch, *(extent if bounded else [-1] * len(extent))], tf.int32),
    }


def grid_at(positions, values=None, extent=None):
    """One sample, with one channel."""
    features = None if values is None else [[value] for value in values]
    shape = None if extent is None else [1, *extent]
    return tso.from_coords([[0, *p] for p in positions], features, shape=shape)[0]


def grid_signature(channels, ndim, dtype=tf.float32):
    return {
        "features": tf.TensorSpec([None, channels], dtype),
        "coords": tf.TensorSpec([None, 1 + ndim], tf.int64),
        "shape": tf.TensorSpec([1 + ndim], tf.int32),
    }


def random_boxes(rng, *shape, dtype=tf.float32):
    """About half of all pairs overlap."""
    corner = rng.uniform(0, 10, (*shape, 2))
    return tf.cast(np.concatenate([corner, corner + rng.uniform(1, 10, (*shape, 2))], -1), dtype)
