"""Makes a grid from values that are written out. The package makes the random ones."""

import tf_sparse_ops as tso


def grid_at(positions, values=None, extent=None):
    """One sample, with one channel."""
    features = None if values is None else [[value] for value in values]
    shape = None if extent is None else [1, *extent]
    return tso.from_coords([[0, *p] for p in positions], features, shape=shape)[0]
