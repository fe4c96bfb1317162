from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    gathers_rows,
    has_no_rule,
    scatters_rows,
)
from tf_sparse_ops._graphs.reach import Known, Node
from tf_sparse_ops._ops.points.voxelize_record import offsets_of_the_first_points
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord, waits


@waits(2)
def largest_of_each_voxel(x: Inputs) -> Any:
    return tso.voxelize(x.points, x.features, 0.5, reduce="max")


@waits(2)
def mode_of_each_voxel(x: Inputs) -> Any:
    # Whole numbers repeat. Adding exactly 0 gives them a gradient.
    few_values = tf.stop_gradient(tf.round(x.features)) + (
        x.features - tf.stop_gradient(x.features)
    )
    return tso.voxelize(x.points, few_values, 2, reduce="mode")


@waits(3)
def to_voxels_and_back(x: Inputs) -> Any:
    return tso.to_points(*tso.voxelize(x.points, x.features, 0.5))


def _first_points(node: Node) -> list[Known]:
    """Its result is only ever merged on the same sites, which read all their points anyway."""
    return node.inputs[:1]


REDUCTIONS = [largest_of_each_voxel, mode_of_each_voxel, to_voxels_and_back]

RECORDS = [
    OpRecord(
        "FirstPoints",
        [offsets_of_the_first_points],
        _first_points,
        takes_row_counts=True,
        dtypes=[],
        host_memory={"num_sites"},
    ),
    OpRecord(
        "ReducePoints", REDUCTIONS, scatters_rows, takes_row_counts=True, host_memory={"num_sites"}
    ),
    OpRecord("ReducePointsGrad", REDUCTIONS, has_no_rule, only_for_training=True),
    OpRecord("ToPoints", [to_voxels_and_back], gathers_rows, waits="Once, to report a bad `site`"),
]
