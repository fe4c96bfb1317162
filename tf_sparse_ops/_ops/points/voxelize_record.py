from dataclasses import replace
from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    frame_of,
    in_voxels,
    require_fixed_weights,
)
from tf_sparse_ops._graphs.reach import (
    Frame,
    Known,
    Node,
    Numbers,
    RowSet,
    Sizes,
    Unbounded,
    combined,
    scattered,
)
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord, waits


@waits(2, downloaded_bytes=1)  # It casts its points.
def voxelize_within_bounds(x: Inputs) -> Any:
    points, mask = tf.cast(x.points, x.dtype), x.points[..., 0] > 0.25
    return tso.voxelize(points, x.features, 0.5, bounds=(0, 4), mask=mask)


@waits(2, downloaded_bytes=64)  # It makes its row splits on the GPU.
def voxelize_ragged(x: Inputs) -> Any:
    return tso.voxelize(tf.RaggedTensor.from_tensor(tf.cast(x.points, x.dtype)), None, [1, 2])


@waits(2)
def from_unique_coords(x: Inputs) -> Any:
    far_apart = x.points * 99_999
    return tso.from_coords(tf.cast(far_apart, x.dtype), None, reduce="unique")


@waits(2)
def from_coords_within_a_shape(x: Inputs) -> Any:
    coords, mask = tf.cast(x.points, x.dtype), x.points[..., 0] > 0.25
    return tso.from_coords(coords, None, shape=[None, 4, 4], mask=mask)


@waits(2, downloaded_bytes=1)
def offsets_of_the_first_points(x: Inputs) -> Any:
    points = tf.cast(x.points, x.dtype)
    return tso.voxelize(points, x.features, [1, 2], bounds=(0, 3), offsets=True, max_points=2)


def _sites_at(cells: Frame, sites: RowSet, node: Node) -> list[Known]:
    """The outputs `coords`, `shape` and `site`."""
    masks = [node.rows(-1)] if node.op.get_attr("has_mask") else []
    points = combined([node.rows(0), *masks])
    site = replace(points, numbers=Numbers(sites, cells.link_to(cells.anchored())))
    coords = replace(scattered(points, site), frame=cells.anchored(), lists_sites=True)
    return [coords, Sizes(), site]


def _voxelize(node: Node) -> list[Known]:
    if node.op.get_attr("has_row_splits"):
        raise Unbounded("cuts the points into samples by their order")
    return _sites_at(in_voxels(node, 2).widened(-1, 0), RowSet(node.key), node)


def _from_coords(node: Node) -> list[Known]:
    listed, sites = node.rows(0), RowSet(node.key)
    if listed.lists_sites and not node.op.get_attr("has_mask"):
        # `add` makes the union of its grids' sites. If one grid has them all, the union is its own.
        parts = listed.of.parts
        sites = next((own for own in parts if all(part.lies_in(own) for part in parts)), sites)
    return _sites_at(frame_of(node, 0, has_samples=listed.axis == 0), sites, node)


def _voxel_offsets(node: Node) -> list[Known]:
    require_fixed_weights(node.inputs[1:])
    return [combined([node.rows(0)])]


_SORTING_WAITS = "Twice: for the width of the keys, and for the count of sites"

RECORDS = [
    OpRecord(
        "Voxelize",
        [voxelize_within_bounds, voxelize_ragged],
        _voxelize,
        dtypes=[tf.float32, tf.float64],
        host_memory={"voxel_size", "bounds", "row_splits", "shape"},
        waits=_SORTING_WAITS,
    ),
    OpRecord(
        "FromCoords",
        [from_unique_coords, from_coords_within_a_shape],
        _from_coords,
        dtypes=[tf.int32, tf.int64],
        host_memory={"given_shape", "shape"},
        int32_host_memory={"points"},
        waits=_SORTING_WAITS,
    ),
    OpRecord(
        "VoxelOffsets",
        [offsets_of_the_first_points],
        _voxel_offsets,
        dtypes=[tf.float32, tf.float64],
        host_memory={"voxel_size", "bounds"},
    ),
]
