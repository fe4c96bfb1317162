"""Calls whose waits for a GPU are counted, beyond the examples in the ops' records.

These take other ways through the Python functions. A gradient adds no wait.
"""

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._ops.grids.extent import bounded_to
from tf_sparse_ops._ops.grids.group_norm import group_norm
from tf_sparse_ops._ops.records.record import waits


@waits(2)
def voxelize_with_every_option(x):
    bounds = (0, [4.0, np.float32(4)])
    return tso.voxelize(x.points, x.features, [0.5, 1], bounds=bounds, mask=x.points[..., 0] > 1)


@waits(2, downloaded_bytes=1)
def voxelize_integer_features(x):
    return tso.voxelize(x.points, tf.cast(x.features, tf.int64), 0.5)


def ragged(values):
    """Two samples, of 7 points and of 33."""
    with tf.device("/CPU:0"):
        splits = tf.constant([0, 7, 40], tf.int64)
    rows = tf.reshape(values, [-1, values.shape[-1]])
    return tf.RaggedTensor.from_row_splits(rows, splits, validate=False)


@waits(3)
def voxelize_ragged_and_back(x):
    return tso.to_points(*tso.voxelize(ragged(x.points), ragged(x.features), 0.5)).values


def interpolate_with_splits_on_the_host(x):
    return tso.interpolate(x.grid, ragged(x.points), 0.5, normalize=True).values


@waits(1)
def interpolate_at_float32_points(x):
    return tso.interpolate(x.grid, tf.cast(x.points, tf.float32), 0.5)


@waits(2)
def from_coords_ragged(x):
    return tso.from_coords(ragged(tf.cast(x.points, tf.int64)), ragged(x.features))[0]


@waits(2)
def from_coords_int32(x):
    return tso.from_coords(np.int32([[0, 1], [0, 5]]), x.boxes[:2], shape=np.int64([1, 9]))


@waits(4)
def randomized_strides_and_back(x):
    starts = tso.random_starts(x.grid, 2, seed=1)
    return tso.unpool(tso.max_pool(x.grid, 2, starts=starts), x.grid, 2, starts=starts)


@waits(3, downloaded_bytes=3)
def sparse_tensor_and_back(x):
    return tso.from_sparse_tensor(tso.to_sparse_tensor(x.grid))


@waits(2)
def dense_with_every_option(x):
    dense = tso.to_dense(x.grid, extent=9)
    return tso.from_dense(dense, threshold=0.5, offset=[1, 2], shape=[2, 9, 9])


@waits(2)
def conv_in_a_loop(x):
    def turn(count, features):
        return count + 1, tso.submanifold_conv({**x.grid, "features": features}, x.kernel)[
            "features"
        ]

    return tf.while_loop(lambda count, _: count < 2, turn, (0, x.grid["features"]))[1]


@waits(2)
def coarsen(x):
    return tso.conv(x.grid, x.kernel, strides=2, padding=1, target=tso.coarsen(x.grid, 2))


@waits(1)
def build_pyramid(x):
    return tso.max_pool(tso.build_pyramid(x.grid, levels=2), 2)


def normalize_groups(x):
    return group_norm(x.grid, 2, x.vectors[0], x.vectors[1], 1e-3)


@waits(0, downloaded_bytes=32)  # The lowest and the highest position.
def bound(x):
    return bounded_to(x.grid, (8, 8), "A backbone")


@waits(1)
def grid_made_by_hand(x):
    return tso.global_pool({**x.grid, "coords": x.grid["coords"] + 0})


MORE_CALLS = [
    grid_made_by_hand,
    interpolate_with_splits_on_the_host,
    interpolate_at_float32_points,
    voxelize_with_every_option,
    voxelize_integer_features,
    voxelize_ragged_and_back,
    from_coords_ragged,
    from_coords_int32,
    randomized_strides_and_back,
    sparse_tensor_and_back,
    dense_with_every_option,
    conv_in_a_loop,
    coarsen,
    build_pyramid,
    normalize_groups,
    bound,
]
