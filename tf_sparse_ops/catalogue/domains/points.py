from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops.catalogue.entry import GRADIENT_ONLY, Entry
from tf_sparse_ops.catalogue.inputs import Inputs


def voxelize_within_bounds(x: Inputs) -> Any:
    points, mask = tf.cast(x.points, x.dtype), x.points[..., 0] > 0.25
    return tso.voxelize(points, x.features, 0.5, bounds=(0, 4), mask=mask)


def voxelize_ragged(x: Inputs) -> Any:
    return tso.voxelize(tf.RaggedTensor.from_tensor(tf.cast(x.points, x.dtype)), None, [1, 2])


def from_unique_coords(x: Inputs) -> Any:
    far_apart = x.points * 99_999
    return tso.from_coords(tf.cast(far_apart, x.dtype), None, reduce="unique")


def from_coords_within_a_shape(x: Inputs) -> Any:
    coords, mask = tf.cast(x.points, x.dtype), x.points[..., 0] > 0.25
    return tso.from_coords(coords, None, shape=[None, 4, 4], mask=mask)


def largest_of_each_voxel(x: Inputs) -> Any:
    return tso.voxelize(x.points, x.features, 0.5, reduce="max")


def to_voxels_and_back(x: Inputs) -> Any:
    return tso.to_points(*tso.voxelize(x.points, x.features, 0.5))


def offsets_of_the_first_points(x: Inputs) -> Any:
    points = tf.cast(x.points, x.dtype)
    return tso.voxelize(points, x.features, [1, 2], bounds=(0, 3), offsets=True, max_points=2)


def mode_of_each_voxel(x: Inputs) -> Any:
    # Whole numbers repeat. Adding exactly 0 gives them a gradient.
    few_values = tf.stop_gradient(tf.round(x.features)) + (
        x.features - tf.stop_gradient(x.features)
    )
    return tso.voxelize(x.points, few_values, 2, reduce="mode")


def onto_a_target(x: Inputs) -> Any:
    return tso.voxelize(x.points, x.features, 0.5, target=x.grid)


def look_up(x: Inputs) -> Any:
    return tso.lookup(x.grid, x.other_grid["coords"])


def interpolate_within_bounds(x: Inputs) -> Any:
    return tso.interpolate(x.grid, x.points, 0.5, bounds=(-0.25, 4))


def interpolate_ragged(x: Inputs) -> Any:
    points = tf.RaggedTensor.from_tensor(tf.cast(x.points, x.dtype))
    return tso.interpolate(x.grid, points, [0.5, 1], anchor="corner", normalize=True)


REDUCTIONS = [largest_of_each_voxel, mode_of_each_voxel, to_voxels_and_back]

ENTRIES = [
    Entry(
        "Voxelize",
        [voxelize_within_bounds, voxelize_ragged],
        dtypes=[tf.float32, tf.float64],
        host_memory={"voxel_size", "bounds", "row_splits", "shape"},
    ),
    Entry(
        "FromCoords",
        [from_unique_coords, from_coords_within_a_shape],
        dtypes=[tf.int32, tf.int64],
        host_memory={"given_shape", "shape"},
        int32_host_memory={"points"},
    ),
    Entry(
        "VoxelOffsets",
        [offsets_of_the_first_points],
        dtypes=[tf.float32, tf.float64],
        host_memory={"voxel_size", "bounds"},
    ),
    Entry("FirstPoints", [offsets_of_the_first_points], dtypes=[], host_memory={"num_sites"}),
    Entry("ReducePoints", REDUCTIONS, host_memory={"num_sites"}),
    Entry("ReducePointsGrad", REDUCTIONS, not_portable=GRADIENT_ONLY),
    Entry("ToPoints", [to_voxels_and_back]),
    Entry("Lookup", [look_up, onto_a_target], dtypes=[], host_memory={"shape"}),
    Entry(
        "Corners",
        [interpolate_within_bounds, interpolate_ragged],
        dtypes=[tf.float32, tf.float64],
        host_memory={"voxel_size", "shape", "bounds"},
    ),
    Entry("BlendRows", [interpolate_within_bounds]),
    Entry("BlendRowsFeaturesGrad", [interpolate_within_bounds], not_portable=GRADIENT_ONLY),
    Entry("BlendRowsWeightsGrad", [interpolate_within_bounds], not_portable=GRADIENT_ONLY),
]
