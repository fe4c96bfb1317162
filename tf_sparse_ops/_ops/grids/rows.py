"""Taking rows and placing them. For rising row numbers, each is the other's gradient."""

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import row_count


def scatter_rows(values: tf.Tensor, rows: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Places `values` in zeros with as many rows as `like` has."""
    return raw_ops.sparse_ops_scatter_rows([values], [rows], row_count(like))


@tf.RegisterGradient("SparseOps>GatherRows")
def _gather_rows_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    values, rows = op.inputs
    return [scatter_rows(grad, rows, values), None]


@tf.RegisterGradient("SparseOps>ScatterRows")
def _scatter_rows_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    count = op.get_attr("N")
    grads = [raw_ops.sparse_ops_gather_rows(grad, rows) for rows in op.inputs[count:-1]]
    return [*grads, *[None] * (count + 1)]
