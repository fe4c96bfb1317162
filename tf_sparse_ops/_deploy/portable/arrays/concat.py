"""The ops that TensorFlow has itself."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import TensorLike


def sparse_ops_concat(
    values: Sequence[TensorLike], axis: TensorLike, name: str | None
) -> tf.Tensor:
    return tf.concat(values, axis, name or "concat")


def sparse_ops_split(
    value: TensorLike, sizes: TensorLike, axis: TensorLike, N: int
) -> list[tf.Tensor]:
    return tf.split(value, tf.convert_to_tensor(sizes, tf.int64), axis, num=N)


def sparse_ops_unpack(value: TensorLike, num: int, axis: int, name: str | None) -> list[tf.Tensor]:
    return tf.unstack(value, num, axis, name)
