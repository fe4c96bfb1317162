from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    has_no_rule,
    looks_at_a_whole_sample,
)
from tf_sparse_ops._ops.grids.attention import patch_attention
from tf_sparse_ops._ops.grids.grid import with_features
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord, waits


@waits(1)
def attend_within_patches(x: Inputs) -> Any:
    features = x.grid["features"]
    qkv = with_features(x.grid, tf.concat([features, features * 0.5, -features], 1))
    order = raw_ops.sparse_ops_curve_order(tso.curve_codes(x.grid, "z"))
    return patch_attention(qkv, order, heads=2, patch_size=7)


RECORDS = [
    OpRecord(
        "PatchAttention",
        [attend_within_patches],
        looks_at_a_whole_sample,
        instruction_sets=FLOAT_VECTORS,
    ),
    OpRecord(
        "PatchAttentionGrad",
        [attend_within_patches],
        has_no_rule,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
    ),
]
