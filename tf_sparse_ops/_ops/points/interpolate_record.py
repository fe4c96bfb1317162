from dataclasses import replace
from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    found_rows,
    frame_of,
    gathers_rows,
    has_no_rule,
    in_voxels,
)
from tf_sparse_ops._graphs.reach import (
    Known,
    Node,
    combined,
)
from tf_sparse_ops._ops.points.interpolate import ANCHORS
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord, waits


def interpolate_within_bounds(x: Inputs) -> Any:
    return tso.interpolate(x.grid, x.points, 0.5, bounds=(-0.25, 4))


@waits(1, downloaded_bytes=64)  # Its points are float32, and it makes row splits on the GPU.
def interpolate_ragged(x: Inputs) -> Any:
    points = tf.RaggedTensor.from_tensor(tf.cast(x.points, x.dtype))
    return tso.interpolate(x.grid, points, [0.5, 1], anchor="corner", normalize=True)


def _corners(node: Node) -> list[Known]:
    anchor = ANCHORS[node.op.get_attr("anchor").decode()]
    link = in_voxels(node, 4).widened(-1 - anchor, 1 - anchor).link_to(frame_of(node, 2))
    samples = [node.rows(-1)] if node.op.get_attr("has_samples") else []
    found = found_rows(combined([node.rows(0), *samples]), link, node.rows(2))
    return [found, replace(found, numbers=None)]


RECORDS = [
    OpRecord(
        "Corners",
        [interpolate_within_bounds, interpolate_ragged],
        _corners,
        dtypes=[tf.float32, tf.float64],
        host_memory={"voxel_size", "shape", "bounds"},
        waits="Once for float32 points, to refuse rounded positions",
    ),
    OpRecord(
        "BlendRows", [interpolate_within_bounds], gathers_rows, instruction_sets=FLOAT_VECTORS
    ),
    OpRecord(
        "BlendRowsFeaturesGrad", [interpolate_within_bounds], has_no_rule, only_for_training=True
    ),
    OpRecord(
        "BlendRowsWeightsGrad", [interpolate_within_bounds], has_no_rule, only_for_training=True
    ),
]
