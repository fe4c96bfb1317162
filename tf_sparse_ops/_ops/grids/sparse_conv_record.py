from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import (
    convolves,
    has_no_rule,
)
from tf_sparse_ops._ops.grids.batch_norm_record import NORM_SETTINGS
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.records.inputs import Inputs
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord, waits


def submanifold_conv(x: Inputs) -> Any:
    return tso.submanifold_conv(x.grid, x.kernel, bias=x.vectors[0])


def depthwise_permutohedral_conv(x: Inputs) -> Any:
    return tso.permutohedral_conv(x.grid, tf.reshape(x.kernel, [-1, 1, 4])[:7])


@waits(1)
def conv_down_and_back(x: Inputs) -> Any:
    coarse = tso.conv(x.grid, x.kernel, strides=2, padding=1)
    return tso.conv_transpose(coarse, x.kernel, strides=2, padding=1, target=x.grid)


@waits(1)
def generative_conv_transpose(x: Inputs) -> Any:
    return tso.conv_transpose(x.grid, x.kernel, strides=2, padding="same")


def _fused_conv(x: Inputs, residual: list[tf.Tensor]) -> Any:
    coords, shape = x.grid["coords"], x.grid["shape"]
    table, order, _, _ = raw_ops.sparse_ops_rulebook(
        coords,
        shape,
        [coords],
        [shape],
        size=(3, 3),
        strides=(1, 1),
        dilations=(1, 1),
        padding="same",
        explicit_padding=(),
        output_padding=(),
        transposed=False,
        taps=(),
        sites_are_checked=True,
    )
    statistics = tf.cast(x.vectors, tf.float64 if x.dtype == tf.float64 else tf.float32)
    scale, offset, mean, variance = tf.unstack(statistics)
    return raw_ops.sparse_ops_sparse_conv_batch_norm(
        x.grid["features"],
        x.kernel,
        table,
        order,
        scale=scale,
        offset=offset,
        mean=mean,
        variance=variance,
        epsilon=host_argument(1.0, tf.float64),
        negative_slope=host_argument(0.5, tf.float64),
        bias=[x.vectors[0]],
        residual=residual,
        transposed=False,
        groups=1,
        symmetric=False,
    )


def fused_conv_and_norm(x: Inputs) -> Any:
    return _fused_conv(x, [])


def fused_conv_with_residual(x: Inputs) -> Any:
    return _fused_conv(x, [x.grid["features"]])


CONVOLUTIONS = [
    submanifold_conv,
    depthwise_permutohedral_conv,
    conv_down_and_back,
    generative_conv_transpose,
]
_SETS = [*FLOAT_VECTORS, "avx512_bf16"]

RECORDS = [
    OpRecord("SparseConv", CONVOLUTIONS, convolves, instruction_sets=_SETS),
    OpRecord(
        "SparseConvBatchNorm",
        [fused_conv_and_norm, fused_conv_with_residual],
        convolves,
        instruction_sets=_SETS,
        host_memory=NORM_SETTINGS,
        bends_at_zero=True,
    ),
    OpRecord(
        "SparseConvFeaturesGrad",
        CONVOLUTIONS,
        has_no_rule,
        only_for_training=True,
        instruction_sets=_SETS,
    ),
    OpRecord(
        "SparseConvKernelGrad",
        CONVOLUTIONS,
        has_no_rule,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
    ),
    OpRecord(
        "SumRows",
        [submanifold_conv],
        has_no_rule,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
    ),
]
