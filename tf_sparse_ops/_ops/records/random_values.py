"""Makes random tensors, grids and boxes."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import SparseGrid


def normal(
    rng: np.random.Generator, shape: Sequence[int], dtype: tf.DType = tf.float32
) -> tf.Tensor:
    return tf.cast(rng.standard_normal(shape), dtype)


def random_grid(
    rng: np.random.Generator,
    extent: Sequence[int],
    count: int,
    channels: int,
    dtype: tf.DType = tf.float32,
    batch: int = 2,
    bounded: bool = True,
) -> SparseGrid:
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


def grid_signature(channels: int, ndim: int, dtype: tf.DType = tf.float32) -> SparseGrid:
    return {
        "features": tf.TensorSpec([None, channels], dtype),
        "coords": tf.TensorSpec([None, 1 + ndim], tf.int64),
        "shape": tf.TensorSpec([1 + ndim], tf.int32),
    }


def random_boxes(rng: np.random.Generator, *shape: int, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """About half of all pairs overlap."""
    corner = rng.uniform(0, 10, (*shape, 2))
    return tf.cast(np.concatenate([corner, corner + rng.uniform(1, 10, (*shape, 2))], -1), dtype)
