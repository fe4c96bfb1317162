from dataclasses import replace
from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs import stock_rules
from tf_sparse_ops._graphs.reach import (
    PAIRS_OTHER_ROWS,
    Count,
    Known,
    Node,
    Unbounded,
)
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import DTYPES, FLOAT_VECTORS, OpRecord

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


def _split(node: Node) -> list[Known]:
    """Only `add` uses it, to cut `site` into its grids' shares."""
    site = node.rows(0)
    if node.sizes(1).tolist() != [Count(part) for part in site.of.parts]:
        raise Unbounded(PAIRS_OTHER_ROWS)
    return [replace(site, of=part) for part in site.of.parts]


RECORDS = [
    OpRecord(
        "Concat",
        [concat_channels, concat_rows],
        stock_rules.concatenate,
        dtypes=NUMBERS,
        instruction_sets=FLOAT_VECTORS,
        has_xla_kernel=True,
        host_memory={"axis"},
        int32_host_memory={"values", "output"},
    ),
    OpRecord(
        "Split",
        [split],
        _split,
        takes_row_counts=True,
        dtypes=NUMBERS,
        instruction_sets=FLOAT_VECTORS,
        has_xla_kernel=True,
        host_memory={"sizes", "axis"},
        int32_host_memory={"value", "output"},
    ),
    OpRecord(
        "Unpack",
        [unpack],
        stock_rules.unpack,
        dtypes=NUMBERS,
        instruction_sets=FLOAT_VECTORS,
        has_xla_kernel=True,
        int32_host_memory={"value", "output"},
    ),
]
