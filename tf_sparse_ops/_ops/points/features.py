"""Moves features between points and their sites."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, as_grid
from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_integers, row_count


def to_points(grid: GridLike, site: TensorLike) -> tf.Tensor | tf.RaggedTensor:
    """Gives every point the features of its site.

    Args:
        grid: A grid with features `[N, C]`, on the sites that `site` refers to.
        site: From `voxelize` or `from_coords`: each point's row, or -1.

    Returns:
        `[*site.shape, C]`, ragged if `site` is, with zeros for -1.

    >>> grid, site = tso.voxelize([[0.1], [0.2], [np.nan]], [[1.0], [3.0], [9.0]], 1.0)
    >>> tso.to_points(grid, site).numpy().tolist()
    [[2.0], [2.0], [0.0]]
    """
    if isinstance(site, tf.RaggedTensor):
        return site.with_flat_values(to_points(grid, site.flat_values))
    return raw_ops.sparse_ops_to_points(as_grid(grid)["features"], as_integers(site, "site"))


def reduce_points(values: tf.Tensor, site: tf.Tensor, like: tf.Tensor, reduce: str) -> tf.Tensor:
    """Merges the values on each site, into as many rows as `like` has."""
    return raw_ops.sparse_ops_reduce_points(values, site, row_count(like), reduce=reduce)


def first_points(site: tf.Tensor, like: tf.Tensor, max_points: int) -> tf.Tensor:
    """`site`, with -1 for all but the first points on each of the rows that `like` has."""
    most = checked_int(max_points, "max_points")
    return raw_ops.sparse_ops_first_points(site, row_count(like), max_points=most)


tf.no_gradient("SparseOps>FirstPoints")


@tf.RegisterGradient("SparseOps>ToPoints")
def _to_points_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    features, site = op.inputs
    return [reduce_points(grad, site, features, "sum"), None]


@tf.RegisterGradient("SparseOps>ReducePoints")
def _reduce_points_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    values, site, _ = op.inputs
    reduce = op.get_attr("reduce")
    if reduce == b"sum":
        return [raw_ops.sparse_ops_to_points(grad, site), None, None]
    return [raw_ops.sparse_ops_reduce_points_grad(values, site, grad, reduce=reduce), None, None]


@tf.RegisterGradient("SparseOps>ReducePointsGrad")
def _reduce_points_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    values, site, grad = op.inputs
    shares = raw_ops.sparse_ops_reduce_points_grad(
        values, site, tf.ones_like(grad), reduce=op.get_attr("reduce")
    )
    return [None, None, reduce_points(shares * upstream, site, grad, "sum")]
