from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import looks_at_a_whole_sample
from tf_sparse_ops._ops.records.inputs import Inputs, as_ragged
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def farthest_in_a_tree(x: Inputs) -> Any:
    return tso.farthest_points(x.features[..., :3], 12)


def farthest_of_ragged_vectors(x: Inputs) -> Any:
    return tso.farthest_points(as_ragged(x.features), 4)


RECORDS = [
    OpRecord(
        "FarthestPoints",
        [farthest_in_a_tree, farthest_of_ragged_vectors],
        looks_at_a_whole_sample,
        dtypes=[tf.float32, tf.float64],
        instruction_sets=FLOAT_VECTORS,
        host_memory={"count", "splits"},
    )
]
