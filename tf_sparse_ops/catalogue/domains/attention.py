from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._ops.grids.attention import patch_attention
from tf_sparse_ops._ops.grids.grid import with_features
from tf_sparse_ops.catalogue.entry import GRADIENT_ONLY, Entry
from tf_sparse_ops.catalogue.inputs import Inputs


def hilbert_codes(x: Inputs) -> Any:
    return tso.curve_codes(x.grid, "hilbert-trans", depth=12)


def attend_within_patches(x: Inputs) -> Any:
    features = x.grid["features"]
    qkv = with_features(x.grid, tf.concat([features, features * 0.5, -features], 1))
    return patch_attention(qkv, tso.curve_codes(x.grid, "z"), heads=2, patch_size=7)


ENTRIES = [
    Entry("CurveCodes", [hilbert_codes, attend_within_patches], dtypes=[], host_memory={"shape"}),
    Entry("PatchAttention", [attend_within_patches]),
    Entry("PatchAttentionGrad", [attend_within_patches], not_portable=GRADIENT_ONLY),
]
