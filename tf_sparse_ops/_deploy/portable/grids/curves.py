"""Codes along space-filling curves."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import ndim_of
from tf_sparse_ops._ops.plumbing.tensors import guarded

_POWERS = 2 ** np.arange(63, dtype=np.int64)


def sparse_ops_curve_codes(
    coords: tf.Tensor, shape: tf.Tensor, *, curves: Sequence[str], depth: int
) -> tf.Tensor:
    del shape
    ndim = ndim_of(coords)
    needed = _bit_width(coords[:, 1:])
    bits = tf.constant(depth, tf.int64) if depth else needed
    fits = (bits >= needed) & (ndim * bits + _bit_width(coords[:, 0]) <= 63)
    message = (
        "A curve needs positions from 0 up that fit `depth` bits, and codes that fit 63 bits. The "
        "lowest and the highest number in `coords`, and the depth, are:"
    )
    ends = tf.reduce_min(coords), tf.reduce_max(coords)
    coords = guarded(coords, fits & (ends[0] >= 0), message, *ends, bits)
    sample, *positions = tf.unstack(coords, 1 + ndim, 1)
    codes = []
    for curve in curves:
        axes = positions[:2][::-1] + positions[2:] if curve.endswith("-trans") else positions
        place = _hilbert(axes, bits) if curve.startswith("hilbert") else _interleaved(axes, bits)
        codes.append(tf.bitwise.left_shift(sample, ndim * bits) + place)
    return tf.ensure_shape(tf.stack(codes), [len(curves), coords.shape[0]])


def sparse_ops_curve_order(codes: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.argsort(codes, stable=True), tf.int64)


def _bit_width(values: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(tf.reduce_max(values) >= _POWERS)


def _interleaved(axes: Sequence[tf.Tensor], depth: tf.Tensor) -> tf.Tensor:
    bits = tf.range(depth)
    code = tf.zeros_like(axes[0])
    for position in axes:
        digits = tf.bitwise.right_shift(position[:, None], bits) % 2
        code = 2 * code + tf.reduce_sum(tf.bitwise.left_shift(digits, len(axes) * bits), 1)
    return code


def _hilbert(axes: Sequence[tf.Tensor], depth: tf.Tensor) -> tf.Tensor:
    """Skilling's method, as in cc/core/grids/curves.h."""

    def turn(side: tf.Tensor, given: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        x, below = tf.unstack(given, len(axes)), side - 1
        for axis in range(len(x)):
            mirrors = tf.bitwise.bitwise_and(x[axis], side) != 0
            differing = tf.bitwise.bitwise_and(tf.bitwise.bitwise_xor(x[0], x[axis]), below)
            x[axis] = tf.where(mirrors, x[axis], tf.bitwise.bitwise_xor(x[axis], differing))
            x[0] = tf.bitwise.bitwise_xor(x[0], tf.where(mirrors, below, differing))
        return side // 2, tf.ensure_shape(tf.stack(x), given.shape)

    half = tf.bitwise.left_shift(tf.constant(1, tf.int64), tf.maximum(depth - 1, 0))
    _, turned = tf.while_loop(lambda side, _: side > 1, turn, (half, tf.stack(axes)))
    code = _interleaved(tf.unstack(turned, len(axes)), depth)
    for shift in (1, 2, 4, 8, 16, 32):
        code = tf.bitwise.bitwise_xor(code, tf.bitwise.right_shift(code, shift))
    return code
