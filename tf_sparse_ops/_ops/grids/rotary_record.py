from typing import Any

import tensorflow as tf

from tf_sparse_ops._graphs.own_rules import looks_at_a_whole_sample
from tf_sparse_ops._ops.grids.grid import with_features
from tf_sparse_ops._ops.grids.rotary import rotate
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord


def turn_queries_and_keys(x: Inputs) -> Any:
    features = x.grid["features"]
    head = tf.concat([features, features * 0.5], 1)
    return rotate(with_features(x.grid, tf.concat([head, -head, head], 1)), heads=1, base=10.0)


# Its positions count from the corner of the sample.
RECORDS = [OpRecord("Rotary", [turn_queries_and_keys], looks_at_a_whole_sample)]
