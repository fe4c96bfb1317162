"""Between grids and dense tensors."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.grid import holds
from tf_sparse_ops._ops.plumbing.tensors import guarded


def sparse_ops_to_dense(
    features: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    valid = tf.reduce_all(shape >= 0) & tf.reduce_all(holds(shape, coords))
    message = "A dense array needs a bounded grid, or an `extent` that holds every site. It is:"
    sizes = tf.cast(guarded(shape, valid, message, shape[1:]), tf.int64)
    cells = tf.reduce_sum(coords * tf.math.cumprod(sizes, exclusive=True, reverse=True), 1)
    flat = tf.math.unsorted_segment_sum(features, cells, tf.reduce_prod(sizes))
    return tf.reshape(flat, tf.concat([sizes, tf.shape(features, tf.int64)[1:]], 0)), cells


def sparse_ops_from_dense(
    dense: tf.Tensor,
    threshold: tf.Tensor,
    offset: Sequence[tf.Tensor],
    given_shape: Sequence[tf.Tensor],
) -> tuple[tf.Tensor, ...]:
    ndim, own = dense.shape.rank - 2, tf.shape(dense)[:-1]
    shape = given_shape[0] if given_shape else tf.fill([1 + ndim], -1) if offset else own
    shape = tf.concat([tf.where(shape[:1] == -1, own[:1], shape[:1]), shape[1:]], 0)
    shape = guarded(shape, own[0] <= shape[0], "`shape` has too small a batch size for `dense`.")
    rows = tf.reshape(dense, [tf.reduce_prod(own), tf.shape(dense)[-1]])
    cells = tf.where(tf.reduce_any(tf.abs(rows) > threshold, 1))[:, 0]
    sizes = tf.cast(own, tf.int64)
    coords = cells[:, None] // tf.math.cumprod(sizes, exclusive=True, reverse=True) % sizes
    for move in offset:
        coords += tf.pad(tf.broadcast_to(move, [ndim]), [[1, 0]])
    kept = tf.where(holds(shape, coords))[:, 0]
    cells = tf.gather(cells, kept)
    return (
        tf.ensure_shape(tf.gather(rows, cells), [None, dense.shape[-1]]),
        tf.ensure_shape(tf.gather(coords, kept), [None, 1 + ndim]),
        cells,
        tf.ensure_shape(shape, [1 + ndim]),
    )
