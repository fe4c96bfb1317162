from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops.catalogue.entry import Entry
from tf_sparse_ops.catalogue.inputs import Inputs
from tf_sparse_ops.catalogue.random_values import DTYPES

# These ops allow any `T`. Strings have no GPU kernel, and are left to the op tests.
NUMBERS = [
    *DTYPES,
    tf.complex64,
    tf.complex128,
    tf.int8,
    tf.int16,
    tf.int32,
    tf.int64,
    tf.uint8,
    tf.uint16,
    tf.uint32,
    tf.uint64,
    tf.bool,
]


def concat_channels(x: Inputs) -> Any:
    return tso.concat([x.features, x.features[..., :1], x.features], -1)


def concat_rows(x: Inputs) -> Any:
    return tso.concat([x.grid["features"], x.boxes], 0)


def split(x: Inputs) -> Any:
    return raw_ops.sparse_ops_split(x.features, host_argument([1, 0, 3], tf.int64), 2, N=3)


def unpack(x: Inputs) -> Any:
    return tso.unpack(x.features, axis=2)


ENTRIES = [
    Entry(
        "Concat",
        [concat_channels, concat_rows],
        dtypes=NUMBERS,
        host_memory={"axis"},
        int32_host_memory={"values", "output"},
    ),
    Entry(
        "Split",
        [split],
        dtypes=NUMBERS,
        host_memory={"sizes", "axis"},
        int32_host_memory={"value", "output"},
    ),
    Entry("Unpack", [unpack], dtypes=NUMBERS, int32_host_memory={"value", "output"}),
]
