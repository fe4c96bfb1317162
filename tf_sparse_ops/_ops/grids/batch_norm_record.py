from typing import Any

import tensorflow as tf

from tf_sparse_ops._graphs.own_rules import has_no_rule, require_fixed_weights, site_rows
from tf_sparse_ops._graphs.reach import Known, Node, Unbounded
from tf_sparse_ops._ops.grids.batch_norm import batch_norm
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord


def norm_in_training(x: Inputs) -> Any:
    settings: dict[str, Any] = {"epsilon": 1.0, "negative_slope": 0.5, "training": True}
    return batch_norm(x.grid["features"], *tf.unstack(x.vectors), **settings)[0]


def norm_at_inference(x: Inputs) -> Any:
    settings: dict[str, Any] = {"epsilon": 0.1, "negative_slope": 0.0, "training": False}
    return batch_norm(x.grid["features"], *tf.unstack(x.vectors), **settings)[0]


def _batch_norm(node: Node) -> list[Known]:
    if node.op.get_attr("training"):
        raise Unbounded("takes statistics of the whole batch")
    require_fixed_weights(node.inputs[1:])
    return [site_rows(node, 0), None, None]


NORMS = [norm_in_training, norm_at_inference]
NORM_SETTINGS = {"epsilon", "negative_slope"}

RECORDS = [
    OpRecord(
        "BatchNorm",
        NORMS,
        _batch_norm,
        instruction_sets=FLOAT_VECTORS,
        host_memory=NORM_SETTINGS,
        bends_at_zero=True,
    ),
    OpRecord(
        "BatchNormGrad",
        NORMS,
        has_no_rule,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
        host_memory=NORM_SETTINGS,
    ),
]
