"""Gather, multiply and scatter, a tap at a time.

All taps at once would need temporaries so large that faulting their pages in takes longer than
the arithmetic.
"""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops.ops.tensors import real_of
from tf_sparse_ops.portable.rulebook import pairs_of


def sparse_ops_sparse_conv(
    features: tf.Tensor,
    kernel: tf.Tensor,
    table: tf.Tensor,
    order: tf.Tensor,
    bias: Sequence[tf.Tensor],
    *,
    transposed: bool,
    groups: int = 1,
    symmetric: bool = False,
) -> tf.Tensor:
    real, taps, pairs = real_of(features.dtype), table.shape[0], pairs_of(table)
    narrow, wide = kernel.shape[-2:]
    if not transposed:
        groups = (features.shape[1] or narrow) // narrow
    x = tf.ensure_shape(tf.cast(features, real), [None, wide if transposed else groups * narrow])
    filters = groups * narrow if transposed else wide
    blocks = tf.reshape(tf.cast(kernel, real), [taps, narrow, groups, wide // groups])

    def product(rows: tf.Tensor, tap: tf.Tensor) -> tf.Tensor:
        if groups == 1:
            return tf.matmul(rows, tf.reshape(blocks[tap], [narrow, wide]), transpose_b=transposed)
        rows = tf.reshape(rows, [-1, groups, x.shape[1] // groups])
        equation = "pgi,ogi->pgo" if transposed else "pgi,igo->pgo"
        return tf.reshape(tf.einsum(equation, rows, blocks[tap]), [-1, filters])

    # The centre of a symmetric table joins each row to itself.
    centre = taps // 2 if symmetric and taps % 2 else taps
    total = product(x, centre) if centre < taps else tf.zeros([tf.shape(table)[1], filters], real)

    def add_tap(step: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        tap = step + tf.cast(step >= centre, tf.int32)
        span = slice(pairs.splits[tap], pairs.splits[tap + 1])
        terms = product(tf.gather(x, pairs.inputs[span]), tap)
        return step + 1, tf.tensor_scatter_nd_add(total, pairs.outputs[span, None], terms)

    _, total = tf.while_loop(
        lambda step, _: step < taps - (centre < taps), add_tap, (0, total), parallel_iterations=2
    )
    for vector in bias:
        total = tf.nn.bias_add(total, tf.cast(vector, real))
    return tf.cast(total, features.dtype)
