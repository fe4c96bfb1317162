"""Pooling over windows, which share their tables with convolutions."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.find_table import find_table
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, ndim_of, on_sites
from tf_sparse_ops._ops.grids.random_strides import Starts
from tf_sparse_ops._ops.grids.table import reverse_entries
from tf_sparse_ops._ops.plumbing.checks import Padding, Sizes, checked_choice
from tf_sparse_ops._ops.plumbing.geometry import Window, pooling_window
from tf_sparse_ops._ops.plumbing.library import raw_ops

DIVISORS = ("active", "window")


def max_pool(
    grid: GridLike,
    pool_size: Sizes,
    *,
    strides: Sizes | None = None,
    padding: Padding = "valid",
    dilation_rate: Sizes = 1,
    target: GridLike | None = None,
    starts: Starts | None = None,
) -> SparseGrid:
    """The largest active input of each window, even if that input is negative.

    The output has the sites that `conv` would give. If several inputs tie, the first gets the
    gradient. NaN counts as the largest.

    Args:
        grid: A grid with features `[N, C]`.
        pool_size: An int, or one for each axis.
        strides: An int, or one for each axis. `None` means `pool_size`.
        padding: As in `conv`. Padding is never active.
        dilation_rate: As in `conv`.
        target: A grid whose sites and shape the output takes. An empty window gives 0.
        starts: Randomized strides, from `random_starts`.

    Returns:
        A grid with features `[M, C]`.

    >>> grid, _ = tso.from_coords([[0, 0], [0, 1], [0, 5]], [[1.0], [2.0], [-4.0]])
    >>> tso.max_pool(grid, 2)["features"].numpy().tolist()
    [[2.0], [-4.0]]
    """
    grid = as_grid(grid, check_rules=False)
    window = pooling_window(ndim_of(grid["coords"]), pool_size, strides, padding, dilation_rate)
    return _pool(grid, "max", window, target, starts)


def avg_pool(
    grid: GridLike,
    pool_size: Sizes,
    *,
    strides: Sizes | None = None,
    padding: Padding = "valid",
    dilation_rate: Sizes = 1,
    divisor: str = "active",
    target: GridLike | None = None,
    starts: Starts | None = None,
) -> SparseGrid:
    """The mean of each window: features `[N, C]` to `[M, C]`, with the arguments of `max_pool`.

    Args:
        divisor: The sum of the active inputs is divided by their number (`"active"`), or by the
            window's whole volume, padding included (`"window"`).

    >>> grid, _ = tso.from_coords([[0, 0], [0, 1], [0, 5]], [[1.0], [2.0], [-4.0]])
    >>> tso.avg_pool(grid, 2, divisor="window")["features"].numpy().tolist()
    [[1.5], [-2.0]]
    """
    grid = as_grid(grid, check_rules=False)
    window = pooling_window(ndim_of(grid["coords"]), pool_size, strides, padding, dilation_rate)
    pooling = checked_choice(divisor, "divisor", DIVISORS) + "_mean"
    return _pool(grid, pooling, window, target, starts)


def unpool(
    grid: GridLike,
    target: GridLike,
    pool_size: Sizes,
    *,
    strides: Sizes | None = None,
    padding: Padding = "valid",
    dilation_rate: Sizes = 1,
    starts: Starts | None = None,
) -> SparseGrid:
    """Gives each site of `target` the sum of the coarse sites whose window covers it.

    Args:
        grid: The coarse side, with features `[N, C]`.
        target: The fine side, with M sites.
        pool_size: The window size of the pooling to undo.
        strides: The strides of the pooling to undo.
        padding: The padding of the pooling to undo.
        dilation_rate: The dilation of the pooling to undo.
        starts: The pooling's randomized strides. By default, the strides that made `grid`.

    Returns:
        A grid with features `[M, C]`.

    >>> fine, _ = tso.from_coords([[0, 0], [0, 1], [0, 5]], [[1.0], [2.0], [-4.0]])
    >>> tso.unpool(tso.max_pool(fine, 2), fine, 2)["features"].numpy().tolist()
    [[2.0], [2.0], [-4.0]]
    """
    grid = as_grid(grid, check_rules=False)
    window = pooling_window(ndim_of(grid["coords"]), pool_size, strides, padding, dilation_rate)
    return _pool(grid, "sum", window._replace(transposed=True), target, starts)


def _pool(
    grid: SparseGrid, pooling: str, window: Window, target: GridLike | None, starts: Starts | None
) -> SparseGrid:
    table, output = find_table(grid, window, target, starts)
    features = raw_ops.sparse_ops_pool(grid["features"], table.entries, [], pooling=pooling)
    return on_sites(output, features)


@tf.RegisterGradient("SparseOps>Pool")
def _pool_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    # `ranked_by` is given only in second derivatives, where other values choose the maxima.
    features, table, *ranked_by = op.inputs
    to_features = raw_ops.sparse_ops_pool_grad(
        ranked_by[0] if ranked_by else features,
        table,
        reverse_entries(table, features).entries,
        grad,
        pooling=op.get_attr("pooling"),
    )
    return [to_features, None, *[None for _ in ranked_by]]


@tf.RegisterGradient("SparseOps>PoolGrad")
def _pool_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    features, table = op.inputs[:2]
    pooling = op.get_attr("pooling")
    ranked_by = [features] if pooling == b"max" else []
    return [None, None, None, raw_ops.sparse_ops_pool(upstream, table, ranked_by, pooling=pooling)]
