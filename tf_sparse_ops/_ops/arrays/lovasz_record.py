from typing import Any

import tensorflow as tf

from tf_sparse_ops._graphs.own_rules import has_no_rule
from tf_sparse_ops._ops.arrays.lovasz import lovasz
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import OpRecord


def lovasz_of_weighted_points(x: Inputs) -> Any:
    cells = tf.cast(tf.reshape(x.points, [-1, 2]), tf.int64)
    return lovasz(tf.reshape(x.features, [-1, 4]), cells[:, 0], tf.cast(cells[:, 1], x.dtype))


RECORDS = [
    OpRecord(
        "Lovasz",
        [lovasz_of_weighted_points],
        has_no_rule,
        dtypes=[tf.float32, tf.float64],
        only_for_training=True,
        is_loss=True,
    )
]
