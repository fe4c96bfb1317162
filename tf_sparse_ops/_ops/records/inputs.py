"""The tensors that every example is given."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import SparseGrid
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import shape_on_host
from tf_sparse_ops._ops.records.random_values import (
    grid_signature,
    normal,
    random_boxes,
    random_grid,
)


class Inputs(NamedTuple):
    """B samples of P points, and grids of B samples. Values have the dtype under test.

    An example takes what it needs, and derives anything else from these or from constants.
    """

    points: tf.Tensor  # [B, P, 2], float64 in [0, 4)
    features: tf.Tensor  # [B, P, 4]
    grid: SparseGrid  # 4 channels, on a square extent
    other_grid: SparseGrid  # Like `grid`, with only some of its sites in common.
    kernel: tf.Tensor  # [3, 3, 4, 4]
    vectors: tf.Tensor  # [4, 4], positive: rows to use as a bias, or as a norm's statistics
    boxes: tf.Tensor  # [P, 4]

    @property
    def dtype(self) -> tf.DType:
        return self.features.dtype

    def signature(self) -> "Inputs":
        """For tracing, with the counts of samples, points, sites and boxes unknown."""
        grid = grid_signature(4, 2, self.dtype)
        return Inputs(
            points=tf.TensorSpec([None, None, 2], tf.float64),
            features=tf.TensorSpec([None, None, 4], self.dtype),
            grid=grid,
            other_grid=grid,
            kernel=tf.TensorSpec.from_tensor(self.kernel),
            vectors=tf.TensorSpec.from_tensor(self.vectors),
            boxes=tf.TensorSpec([None, 4], self.dtype),
        )


def as_ragged(padded: tf.Tensor) -> tf.RaggedTensor:
    """The same samples. Their splits are made on the host, where the ops read them."""
    sizes = shape_on_host(padded)
    with on_host():
        splits, rows = tf.range(sizes[0] + 1) * sizes[1], [sizes[0] * sizes[1], *padded.shape[2:]]
        shape = tf.stack(rows)
    return tf.RaggedTensor.from_row_splits(tf.reshape(padded, shape), splits, validate=False)


def make_inputs(dtype: tf.DType, samples: int = 2, points: int = 20, side: int = 8) -> Inputs:
    """The same values on every call, but in new tensors, for which no table is remembered."""
    rng = np.random.default_rng(0)
    return Inputs(
        points=tf.constant(rng.uniform(0, 4, (samples, points, 2))),
        features=normal(rng, (samples, points, 4), dtype),
        grid=random_grid(rng, (side, side), samples * points, 4, dtype, samples),
        other_grid=random_grid(rng, (side, side), samples * points, 4, dtype, samples),
        kernel=tf.cast(rng.normal(0, 0.25, (3, 3, 4, 4)), dtype),
        vectors=tf.cast(rng.uniform(0.5, 1.5, (4, 4)), dtype),
        boxes=random_boxes(rng, points, dtype=dtype),
    )
