"""Joining tensors along an axis and cutting them apart. Each is the other's gradient."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument, on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike


def concat(values: Sequence[TensorLike], axis: TensorLike, *, name: str | None = None) -> tf.Tensor:
    """Joins tensors along an axis, as `tf.concat` does.

    Args:
        values: Tensors of one dtype, whose shapes differ only along `axis`.
        axis: An int or a scalar tensor. A negative axis counts from the end.
        name: The op's name in a graph.

    >>> tso.concat([[[1], [2]], [[3], [4]]], axis=1).numpy().tolist()
    [[1, 3], [2, 4]]
    """
    if not isinstance(values, list | tuple):
        values = [values]
    if len(values) == 1 or tf.RaggedTensor in map(type, values):
        return tf.concat(values, axis, name=name)  # Neither is a copy between plain buffers.
    if isinstance(axis, np.int64):  # A Python int becomes an int32, which stays on the host.
        axis = int(axis)
    return raw_ops.sparse_ops_concat(values, axis, name)


def unpack(
    value: TensorLike, num: int | None = None, axis: int = 0, *, name: str | None = None
) -> list[tf.Tensor]:
    """Cuts a tensor into its slices along an axis, as `tf.unstack` does.

    Args:
        value: A tensor of any dtype, with at least one axis.
        num: The size of `axis`. It is needed only if that size is not known statically.
        axis: A negative axis counts from the end.
        name: The op's name in a graph.

    Returns:
        `num` tensors, shaped like `value` without `axis`.

    >>> [column.numpy().tolist() for column in tso.unpack([[1, 2], [3, 4]], axis=1)]
    [[1, 3], [2, 4]]
    """
    if num is None:
        if not isinstance(value, tf.Tensor):
            value = tf.convert_to_tensor(value)
        shape = value.shape
        rank = shape.rank
        if rank is not None and not -rank <= axis < rank:
            raise ValueError(
                f"`axis` must be in [{-rank}, {rank}) for `value` of shape {shape}, but is {axis}."
            )
        num = shape[axis]
        if num is None:
            raise ValueError(f"`num` must be given, since `value` has shape {shape}.")
    return raw_ops.sparse_ops_unpack(value, num, axis, name)


@tf.RegisterGradient("SparseOps>Concat")
def _concat_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    *values, axis = op.inputs
    known_axis = tf.get_static_value(axis)
    sizes = [None if known_axis is None else value.shape[known_axis.item()] for value in values]
    if None in sizes:
        shapes = tf.shape_n(values, tf.int64)
        with on_host():
            by_axis = tf.stack(shapes, axis=1)
            sizes = tf.gather(by_axis, tf.reshape(axis, []) % tf.shape(by_axis, axis.dtype)[0])
    pieces = raw_ops.sparse_ops_split(grad, host_argument(sizes, tf.int64), axis, N=len(values))
    return [*pieces, None]


@tf.RegisterGradient("SparseOps>Split")
def _split_grad(op: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor | None]:
    return [raw_ops.sparse_ops_concat(grads, op.inputs[2]), None, None]


@tf.RegisterGradient("SparseOps>Unpack")
def _unpack_grad(op: tf.Operation, *grads: tf.Tensor) -> tf.Tensor:
    axis = op.get_attr("axis")
    return raw_ops.sparse_ops_concat([tf.expand_dims(grad, axis) for grad in grads], axis)
