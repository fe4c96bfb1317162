"""Group norm, with the statistics of each sample alone."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.global_pool import broadcast, global_pool
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, with_features
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, real_of


def group_norm(
    grid: GridLike,
    groups: int,
    scale: TensorLike | None,
    offset: TensorLike | None,
    epsilon: float,
) -> SparseGrid:
    """Normalises each group of channels over the sites of each sample.

    Every sum over sites is one of `global_pool`, forwards and backwards, and so has a fixed order.

    Args:
        grid: Has features `[N, C]`, with C known statically.
        groups: How many runs of neighbouring channels. It divides C.
        scale: `[C]`, or `None` for ones.
        offset: `[C]`, or `None` for zeros.
        epsilon: Added to the variance.
    """
    grid = as_grid(grid)
    dtype, channels = grid["features"].dtype, grid["features"].shape[1]
    real, width = real_of(dtype), channels // groups

    def group_means(values: tf.Tensor) -> tf.Tensor:
        """From `[N, C]` to `[B, C]`, in which the channels of a group are equal."""
        by_channel = global_pool(with_features(grid, values))
        grouped = tf.reshape(by_channel, [-1, groups, width])
        means = tf.reduce_mean(grouped, 2, keepdims=True)
        # The gradient of `tf.tile` would make its sizes on the GPU, and wait to fetch them.
        return tf.reshape(tf.broadcast_to(means, tf.shape(grouped)), [-1, channels])

    def at_sites(per_sample: tf.Tensor) -> tf.Tensor:
        return broadcast(per_sample, grid)["features"]

    features = tf.cast(grid["features"], real)
    deviations = features - at_sites(group_means(features))
    factors = tf.math.rsqrt(group_means(tf.square(deviations)) + epsilon)
    if scale is not None:
        factors *= as_floats(scale, "scale", real)
    output = deviations * at_sites(factors)
    if offset is not None:
        output += at_sites(tf.zeros_like(factors) + as_floats(offset, "offset", real))
    return with_features(grid, tf.cast(output, dtype))
