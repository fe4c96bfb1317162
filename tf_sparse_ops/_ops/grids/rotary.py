"""The rotary encoding, by which attention learns the step between two sites."""

import math
import numbers

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.curves import positions_from_low_corner
from tf_sparse_ops._ops.grids.grid import SparseGrid, ndim_of, sites_of, with_features
from tf_sparse_ops._ops.plumbing.library import raw_ops


def checked_rotary_base(base: float) -> float:
    if isinstance(base, bool) or not isinstance(base, numbers.Real) or not 1 <= base < math.inf:
        raise ValueError(f"`rotary_base` must be a number from 1 up, such as 100, but is {base!r}.")
    return float(base)


def rotary_frequencies(head_size: int, ndim: int, base: float) -> np.ndarray:
    """In radians a cell, from 1 down towards `1 / base`."""
    if head_size % (2 * ndim):
        raise ValueError(
            f"The rotary encoding turns pairs of channels for each of {ndim} axes, so a head's "
            f"size must be a multiple of {2 * ndim}, but is {head_size}. Change the number of "
            "channels or of heads."
        )
    count = head_size // (2 * ndim)
    return base ** (-np.arange(count) / count)


def rotate(qkv: SparseGrid, heads: int, base: float) -> SparseGrid:
    """Turns the queries and keys of a checked grid, whose features split as `[3, heads, size]`.

    Scores depend only on steps between sites. So positions count from each sample's low corner,
    which gives a sample the same bits wherever it lies.
    """
    features = qkv["features"]
    frequencies = rotary_frequencies(features.shape[1] // (3 * heads), ndim_of(qkv["coords"]), base)
    positions = positions_from_low_corner(sites_of(qkv))
    return with_features(qkv, raw_ops.sparse_ops_rotary(features, positions, frequencies))


@tf.RegisterGradient("SparseOps>Rotary")
def _rotary_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    _, positions, frequencies = op.inputs
    return [raw_ops.sparse_ops_rotary(grad, positions, -frequencies), None, None]
