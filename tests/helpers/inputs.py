"""Makes grids and batches from given values. The package makes the random ones."""

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso


def grid_at(positions, values=None, extent=None):
    """One sample, with one channel."""
    features = None if values is None else [[value] for value in values]
    shape = None if extent is None else [1, *extent]
    return tso.from_coords([[0, *p] for p in positions], features, shape=shape)[0]


def padded(samples):
    """A batch from a list of float arrays, padded with NaN."""
    longest = max(map(len, samples))
    rows = [np.pad(x, [(0, longest - len(x)), (0, 0)], constant_values=np.nan) for x in samples]
    return tf.constant(np.stack(rows))


def ragged(samples):
    return tf.RaggedTensor.from_row_lengths(np.concatenate(samples), list(map(len, samples)))
