from dataclasses import replace
from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import has_no_rule
from tf_sparse_ops._graphs.reach import (
    PAIRS_OTHER_ROWS,
    USES_ROW_NUMBERS,
    Known,
    Node,
    Unbounded,
    gathered,
    numbers_in,
    shape_of,
)
from tf_sparse_ops._ops.records.inputs import Inputs, as_ragged
from tf_sparse_ops._ops.records.record import DTYPES, OpRecord, waits


def _some_indices(x: Inputs) -> tf.Tensor:
    """`[B, P, 2]`, from -1 to 2."""
    return tf.cast(x.points, tf.int64) - 1


@waits(1)
def gather_from_padded(x: Inputs) -> Any:
    return tso.gather_points(x.features, _some_indices(x))


@waits(1)
def gather_from_ragged(x: Inputs) -> Any:
    return tso.gather_points(as_ragged(x.features), as_ragged(_some_indices(x))).values


def _gather_points(node: Node) -> list[Known]:
    if len(node.inputs) > 2:
        raise Unbounded("takes a ragged batch")
    features, indices = node.rows(0), node.rows(1)
    batch_axes = len(shape_of(node.op.inputs[0])) - 2
    if features.axis != batch_axes or (indices.axis or 0) < batch_axes:
        raise Unbounded(PAIRS_OTHER_ROWS)
    if numbers_in(indices).column is not None or features.numbers is not None:
        raise Unbounded(USES_ROW_NUMBERS)
    # Its results are neither row numbers nor positions, since a missing point becomes zeros.
    return [replace(gathered(features, indices), frame=None)]


GATHERS = [gather_from_padded, gather_from_ragged]
SPLITS = {"feature_splits", "index_splits"}

RECORDS = [
    OpRecord(
        "GatherPoints",
        GATHERS,
        _gather_points,
        dtypes=[*DTYPES, tf.int64],
        host_memory=SPLITS,
        waits="Once, to report a bad index",
    ),
    OpRecord("GatherPointsGrad", GATHERS, has_no_rule, only_for_training=True, host_memory=SPLITS),
]
