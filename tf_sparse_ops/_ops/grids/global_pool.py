"""From the sites of each sample to one row, and back."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, as_sites, on_sites
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, real_of, shape_on_host

REDUCTIONS = ("mean", "sum", "max")


def global_pool(grid: GridLike, *, reduce: str = "mean") -> tf.Tensor:
    """Merges the active sites of each sample: features `[N, C]` to `[B, C]`.

    Args:
        grid: A grid with features `[N, C]`.
        reduce: `"mean"`, `"sum"` or `"max"`. An empty sample gives zeros. If several sites tie for
            the maximum, the first gets the gradient.

    >>> grid, _ = tso.from_coords([[0, 0], [0, 7], [2, 5]], [[1.0], [2.0], [-4.0]])
    >>> tso.global_pool(grid).numpy().tolist()
    [[1.5], [0.0], [-4.0]]
    """
    reduce = checked_choice(reduce, "reduce", REDUCTIONS)
    return raw_ops.sparse_ops_global_pool(**as_grid(grid), reduce=reduce)[0]


def broadcast(values: TensorLike, grid: GridLike) -> SparseGrid:
    """Gives each site of `grid` its sample's row of `values`: `[B, C]` to features `[N, C]`.

    >>> grid, _ = tso.from_coords([[0, 0], [0, 7], [1, 5]], [[1.0], [2.0], [-4.0]])
    >>> tso.broadcast(tso.global_pool(grid), grid)["features"].numpy().tolist()
    [[1.5], [1.5], [-4.0]]
    """
    site_set = as_sites(grid, "grid")
    features = raw_ops.sparse_ops_broadcast(as_floats(values, "values"), *site_set)
    return as_grid(on_sites(site_set, features))


@tf.RegisterGradient("SparseOps>GlobalPool")
def _global_pool_grad(op: tf.Operation, grad: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    features, coords, shape = op.inputs
    counts, winners = op.outputs[1:]
    reduce, grad = op.get_attr("reduce"), tf.convert_to_tensor(grad)
    if reduce == b"max":
        size = shape_on_host(features)
        with on_host():
            channels, elements = size[1], tf.reduce_prod(size)
            columns = tf.range(channels)
        # An empty sample's winner is -1. Its places are negative, which the sum leaves out.
        places = winners * channels + columns
        flat = tf.math.unsorted_segment_sum(grad, places, elements)
        return [tf.reshape(flat, size), None, None]
    if reduce == b"mean":
        real = real_of(grad.dtype)  # float16 cannot hold the count of a large scan.
        grad = tf.cast(grad, real) / tf.cast(tf.maximum(counts, 1), real)[:, None]
    return [raw_ops.sparse_ops_broadcast(tf.cast(grad, features.dtype), coords, shape), None, None]


@tf.RegisterGradient("SparseOps>Broadcast")
def _broadcast_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    return [raw_ops.sparse_ops_global_pool(grad, *op.inputs[1:], reduce="sum")[0], None, None]
