"""Gather, multiply and sum, a band of taps at a time.

Scattering each tap is slow in stock ops. All taps at once need temporaries so large that faulting
their pages in takes longer than the arithmetic.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._deploy.portable.grids.batch_norm import sparse_ops_batch_norm
from tf_sparse_ops._ops.plumbing.cache import Cache
from tf_sparse_ops._ops.plumbing.tensors import real_of

_BAND_TAPS = 9


class _Band(NamedTuple):
    """The pairs of a few taps. Their products are laid end to end, tap after tap."""

    taps: Sequence[int]
    inputs: Sequence[tf.Tensor]  # The rows that each tap reads.
    terms: tf.Tensor  # The index of each product, sorted by the output that it adds to.
    outputs: tf.Tensor  # That output.


_BANDS: Cache[int | None, list[_Band]] = Cache()  # By the tap that they leave out.


def _band(table: tf.Tensor, taps: Sequence[int]) -> _Band:
    entries = tf.gather(table, taps)
    present = tf.cast(entries >= 0, tf.int32)
    flat = tf.reshape(entries, [-1])
    inputs = tf.split(tf.boolean_mask(flat, flat >= 0), tf.reduce_sum(present, 1), num=len(taps))
    # Numbers the present entries from 1, and leaves 0 for the absent ones.
    counted = tf.reshape(tf.cumsum(tf.reshape(present, [-1])), tf.shape(entries)) * present
    by_output = tf.reshape(tf.transpose(counted), [-1])
    places = tf.where(by_output)[:, 0]
    return _Band(
        taps, inputs, tf.gather(by_output, places) - 1, tf.cast(places // len(taps), tf.int32)
    )


def _bands(table: tf.Tensor, skipped: int | None) -> list[_Band]:
    def cut() -> list[_Band]:
        taps = [tap for tap in range(table.shape[0]) if tap != skipped]
        firsts = range(0, len(taps), _BAND_TAPS)
        return [_band(table, taps[first : first + _BAND_TAPS]) for first in firsts]

    return _BANDS.get_or_make(table, skipped, cut)


def _size(tensor: tf.Tensor, axis: int) -> Any:
    """An int where it is known, and otherwise a tensor."""
    return tensor.shape[axis] or tf.shape(tensor)[axis]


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
    fused_multiply_add: bool = True,
) -> tf.Tensor:
    real, taps = real_of(features.dtype), table.shape[0]
    x, narrow, wide = tf.cast(features, real), _size(kernel, -2), _size(kernel, -1)
    if not transposed:
        groups = _size(x, 1) // narrow
    matrices = tf.unstack(tf.reshape(tf.cast(kernel, real), [taps, narrow, wide]))

    def product(rows: tf.Tensor, tap: int) -> tf.Tensor:
        if isinstance(groups, int) and groups == 1:
            return tf.matmul(rows, matrices[tap], transpose_b=transposed)
        blocks = tf.einsum(
            "pgi,ogi->pgo" if transposed else "pgi,igo->pgo",
            tf.reshape(rows, [-1, groups, _size(x, 1) // groups]),
            tf.reshape(matrices[tap], [narrow, groups, wide // groups]),
        )
        return tf.reshape(blocks, [-1, groups * narrow if transposed else wide])

    # The centre of a symmetric table joins each row to itself.
    centre = taps // 2 if symmetric and taps % 2 else None
    sums = [] if centre is None else [product(x, centre)]
    for band in _bands(table, centre):
        with tf.control_dependencies(sums[-2:-1]):  # At most two bands are in memory.
            gathered = [tf.gather(x, rows) for rows in band.inputs]
        terms = tf.concat(list(map(product, gathered, band.taps)), 0)
        total = tf.sparse.segment_sum(terms, band.terms, band.outputs, tf.shape(table)[1])
        sums.append(sums[-1] + total if sums else total)
    output = sums[-1]
    for vector in bias:
        output = tf.nn.bias_add(output, tf.cast(vector, real))
    return tf.cast(output, features.dtype)


def sparse_ops_sparse_conv_batch_norm(
    features: tf.Tensor,
    kernel: tf.Tensor,
    table: tf.Tensor,
    order: tf.Tensor,
    *,
    bias: Sequence[tf.Tensor],
    residual: Sequence[tf.Tensor],
    transposed: bool,
    groups: int,
    symmetric: bool,
    fused_multiply_add: bool = True,
    **norm: Any,
) -> tf.Tensor:
    convolved = sparse_ops_sparse_conv(
        features,
        kernel,
        table,
        order,
        bias,
        transposed=transposed,
        groups=groups,
        symmetric=symmetric,
    )
    output, _, _ = sparse_ops_batch_norm(convolved, training=False, residual=residual, **norm)
    return output
