"""Attention within patches. Unlike the op, it holds all scores: `patch_size` a site and head."""

import math

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import INT32_MAX


def sparse_ops_patch_attention(
    qkv: tf.Tensor,
    coords: tf.Tensor,
    codes: tf.Tensor,
    *,
    U: tf.DType,
    heads: int,
    patch_size: int,
    is_sorted: bool,
) -> tuple[tf.Tensor, None]:
    order = tf.cast(codes, tf.int32) if is_sorted else tf.argsort(codes)
    channels, sample = qkv.shape[1] // 3, coords[:, 0]
    depth, size = channels // heads, min(patch_size, INT32_MAX // 2)
    # For each place along the curve, where its sample begins and ends, and its index in its patch.
    places = tf.range(tf.size(order))
    begin, end = (tf.searchsorted(sample, sample - step, side="right") for step in (1, 0))
    slot = (places - begin) % size

    starts = tf.where(slot == 0)[:, 0]
    first, begin, end = (tf.gather(part, starts)[:, None] for part in (places, begin, end))
    end = tf.minimum(end, first + size)
    steps = tf.range(tf.maximum(tf.reduce_max(slot), 0) + 1)
    key_places = tf.maximum(begin, end - size) + steps
    parts = tf.unstack(tf.reshape(tf.cast(qkv, U), [-1, 3, heads, depth]), axis=1)

    def patches(part: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
        """`[patches, heads, places, depth]`. A short patch repeats its last place."""
        rows = tf.gather(order, tf.minimum(wanted, end - 1))
        return tf.transpose(tf.gather(part, rows), [0, 2, 1, 3])

    queries = patches(parts[0], first + steps) / math.sqrt(depth)
    scores = tf.matmul(queries, patches(parts[1], key_places), transpose_b=True)
    scores = tf.where((key_places < end)[:, None, None], scores, tf.constant(-math.inf, U))
    attended = tf.nn.softmax(scores) @ patches(parts[2], key_places)

    padded = tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, channels])
    patch = tf.cumsum(tf.cast(slot == 0, tf.int32)) - 1
    rows = tf.gather(patch * tf.size(steps) + slot, tf.math.invert_permutation(order))
    output = tf.cast(tf.gather(padded, rows), qkv.dtype)
    return tf.ensure_shape(output, [qkv.shape[0], channels]), None
