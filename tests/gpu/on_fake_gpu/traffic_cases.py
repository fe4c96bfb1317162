"""A call of each public function, with the times that it may wait for the GPU.

docs/gpu.md gives the reason for each wait. A gradient adds none.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._ops.grids.extent import bounded_to
from tf_sparse_ops._ops.grids.group_norm import group_norm
from tf_sparse_ops.catalogue.domains import arrays, attention, boxes, grids, int8, points

# These take no tensor on a GPU. `batch` runs in `tf.data`, on the host.
WITHOUT_TRAFFIC = {
    "batch",
    "build_info",
    "clear_table_cache",
    "export_portable",
    "library_path",
    "limit_table_cache",
    "load_state_dict",
    "predict_tiled",  # It takes and returns NumPy arrays.
    "receptive_field",
    "quantize",
    "limit_buffer_pool",
    "clear_buffer_pool",
}


class Case(NamedTuple):
    call: Callable  # Takes the catalogue's inputs, whose grids are known to keep the rules.
    waits: int  # By our kernels, for a count of sites or to report bad input.
    # Checks in stock ops bring their verdicts to the host. Any of a grid's tensors is far larger.
    downloaded_bytes: int = 0


def voxelize_with_every_option(x):
    bounds = (0, [4.0, np.float32(4)])
    return tso.voxelize(x.points, x.features, [0.5, 1], bounds=bounds, mask=x.points[..., 0] > 1)


def voxelize_integer_features(x):
    return tso.voxelize(x.points, tf.cast(x.features, tf.int64), 0.5)


def ragged(values):
    """Two samples, of 7 points and of 33."""
    with tf.device("/CPU:0"):
        splits = tf.constant([0, 7, 40], tf.int64)
    rows = tf.reshape(values, [-1, values.shape[-1]])
    return tf.RaggedTensor.from_row_splits(rows, splits, validate=False)


def voxelize_ragged_and_back(x):
    return tso.to_points(*tso.voxelize(ragged(x.points), ragged(x.features), 0.5)).values


def interpolate_ragged(x):
    return tso.interpolate(x.grid, ragged(x.points), 0.5, normalize=True).values


def interpolate_at_float32_points(x):
    return tso.interpolate(x.grid, tf.cast(x.points, tf.float32), 0.5)


def from_coords_ragged(x):
    return tso.from_coords(ragged(tf.cast(x.points, tf.int64)), ragged(x.features))[0]


def from_coords_int32(x):
    return tso.from_coords(np.int32([[0, 1], [0, 5]]), x.boxes[:2], shape=np.int64([1, 9]))


def randomized_strides_and_back(x):
    starts = tso.random_starts(x.grid, 2, seed=1)
    return tso.unpool(tso.max_pool(x.grid, 2, starts=starts), x.grid, 2, starts=starts)


def sparse_tensor_and_back(x):
    return tso.from_sparse_tensor(tso.to_sparse_tensor(x.grid))


def dense_with_every_option(x):
    dense = tso.to_dense(x.grid, extent=9)
    return tso.from_dense(dense, threshold=0.5, offset=[1, 2], shape=[2, 9, 9])


def conv_in_a_loop(x):
    def turn(count, features):
        return count + 1, tso.submanifold_conv({**x.grid, "features": features}, x.kernel)[
            "features"
        ]

    return tf.while_loop(lambda count, _: count < 2, turn, (0, x.grid["features"]))[1]


def coarsen(x):
    return tso.conv(x.grid, x.kernel, strides=2, padding=1, target=tso.coarsen(x.grid, 2))


def build_pyramid(x):
    return tso.max_pool(tso.build_pyramid(x.grid, levels=2), 2)


def normalize_groups(x):
    return group_norm(x.grid, 2, x.vectors[0], x.vectors[1], 1e-3)


def bound(x):
    return bounded_to(x.grid, (8, 8), "A backbone")


CASES = [
    Case(arrays.concat_channels, 0),
    Case(arrays.concat_rows, 0),
    Case(arrays.unpack, 0),
    Case(boxes.overlaps_of_all_pairs, 0),
    Case(boxes.overlaps_of_aligned_pairs, 0),
    Case(boxes.overlaps_of_all_footprints, 0),
    Case(boxes.overlaps_of_aligned_volumes, 0),
    Case(boxes.suppress_corners, 1),
    Case(boxes.suppress_a_batch_by_class, 1),
    Case(boxes.find_the_boxes_of_points, 0),
    Case(grids.submanifold_conv, 0),
    Case(grids.depthwise_permutohedral_conv, 0),
    Case(grids.conv_down_and_back, 1),
    Case(grids.generative_conv_transpose, 1),
    Case(grids.norm_in_training, 0),
    Case(grids.norm_at_inference, 0),
    Case(grids.max_pool, 1),
    Case(grids.avg_pool, 1),
    Case(grids.global_max, 0),
    Case(grids.broadcast_means, 0),
    Case(grids.add, 2),
    Case(grids.append, 0),
    Case(grids.match, 2),
    Case(grids.prune, 1),
    Case(grids.to_dense, 1),
    Case(points.largest_of_each_voxel, 2),
    Case(points.to_voxels_and_back, 3),
    Case(points.offsets_of_the_first_points, 2, downloaded_bytes=1),  # It casts its points.
    Case(points.mode_of_each_voxel, 2),
    Case(points.onto_a_target, 2),
    Case(int8.int8_conv, 0),
    Case(points.look_up, 0),
    Case(points.interpolate_within_bounds, 0),
    Case(interpolate_ragged, 0),
    Case(interpolate_at_float32_points, 1),
    Case(attention.hilbert_codes, 1),
    Case(attention.attend_within_patches, 1),
    Case(voxelize_with_every_option, 2),
    Case(voxelize_integer_features, 2, downloaded_bytes=1),
    Case(voxelize_ragged_and_back, 3),
    Case(from_coords_ragged, 2),
    Case(from_coords_int32, 2),
    Case(randomized_strides_and_back, 4),
    Case(sparse_tensor_and_back, 3, downloaded_bytes=3),
    Case(dense_with_every_option, 2),
    Case(conv_in_a_loop, 2),
    Case(coarsen, 2),
    Case(build_pyramid, 1),
    Case(normalize_groups, 0),
    Case(bound, 0, downloaded_bytes=32),  # The lowest and the highest position.
]
