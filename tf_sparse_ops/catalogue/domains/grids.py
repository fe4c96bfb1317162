from typing import Any

import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._ops.grids.batch_norm import batch_norm
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops.catalogue.entry import GRADIENT_ONLY, Entry
from tf_sparse_ops.catalogue.inputs import Inputs


def submanifold_conv(x: Inputs) -> Any:
    return tso.submanifold_conv(x.grid, x.kernel, bias=x.vectors[0])


def depthwise_permutohedral_conv(x: Inputs) -> Any:
    return tso.permutohedral_conv(x.grid, tf.reshape(x.kernel, [-1, 1, 4])[:7])


def conv_down_and_back(x: Inputs) -> Any:
    coarse = tso.conv(x.grid, x.kernel, strides=2, padding=1)
    return tso.conv_transpose(coarse, x.kernel, strides=2, padding=1, target=x.grid)


def generative_conv_transpose(x: Inputs) -> Any:
    return tso.conv_transpose(x.grid, x.kernel, strides=2, padding="same")


def norm_in_training(x: Inputs) -> Any:
    settings: dict[str, Any] = {"epsilon": 1.0, "negative_slope": 0.5, "training": True}
    return batch_norm(x.grid["features"], *tf.unstack(x.vectors), **settings)[0]


def norm_at_inference(x: Inputs) -> Any:
    settings: dict[str, Any] = {"epsilon": 0.1, "negative_slope": 0.0, "training": False}
    return batch_norm(x.grid["features"], *tf.unstack(x.vectors), **settings)[0]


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
        epsilon=1.0,
        negative_slope=0.5,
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


def max_pool(x: Inputs) -> Any:
    return tso.max_pool(x.grid, 2)


def avg_pool(x: Inputs) -> Any:
    return tso.avg_pool(x.grid, 2)


def global_max(x: Inputs) -> Any:
    return tso.global_pool(x.grid, reduce="max")


def broadcast_means(x: Inputs) -> Any:
    return tso.broadcast(tso.global_pool(x.grid), x.other_grid)


def add(x: Inputs) -> Any:
    return tso.add([x.grid, x.other_grid])


def append(x: Inputs) -> Any:
    return tso.append([x.grid, x.other_grid])


def match(x: Inputs) -> Any:
    return tso.match(x.grid, x.other_grid)


def prune(x: Inputs) -> Any:
    return tso.prune(x.grid, x.grid["coords"][:, 1] > 2)


def to_dense(x: Inputs) -> Any:
    return tso.to_dense(x.grid)


def from_dense(x: Inputs) -> Any:
    return tso.from_dense(tso.to_dense(x.grid), offset=0, shape=x.grid["shape"])


CONVOLUTIONS = [
    submanifold_conv,
    depthwise_permutohedral_conv,
    conv_down_and_back,
    generative_conv_transpose,
]
NORMS = [norm_in_training, norm_at_inference]
NORM_SETTINGS = {"epsilon", "negative_slope"}
POOLINGS = [max_pool, avg_pool]

ENTRIES = [
    # Tables
    Entry(
        "Rulebook",
        [*CONVOLUTIONS, *POOLINGS],
        dtypes=[],
        host_memory={"shape", "target_shape", "output_shape"},
    ),
    Entry("ReverseRulebook", [conv_down_and_back], dtypes=[], host_memory={"num_inputs"}),
    # Convolution and batch norm
    Entry("SparseConv", CONVOLUTIONS),
    Entry("SparseConvFeaturesGrad", CONVOLUTIONS, not_portable=GRADIENT_ONLY),
    Entry("SparseConvKernelGrad", CONVOLUTIONS, not_portable=GRADIENT_ONLY),
    Entry("BatchNorm", NORMS, host_memory=NORM_SETTINGS, bends_at_zero=True),
    Entry("BatchNormGrad", NORMS, host_memory=NORM_SETTINGS, not_portable=GRADIENT_ONLY),
    Entry(
        "SparseConvBatchNorm",
        [fused_conv_and_norm, fused_conv_with_residual],
        host_memory=NORM_SETTINGS,
        bends_at_zero=True,
    ),
    # Pooling
    Entry("Pool", POOLINGS),
    Entry("PoolGrad", POOLINGS, not_portable=GRADIENT_ONLY),
    Entry("GlobalPool", [global_max, broadcast_means], host_memory={"shape"}),
    Entry("Broadcast", [broadcast_means], host_memory={"shape"}),
    # Whole grids
    Entry("CheckGrids", [add, prune], host_memory={"shapes"}),
    Entry("AppendSites", [append], dtypes=[], host_memory={"shapes", "output_shape"}),
    Entry("Match", [match], dtypes=[], host_memory={"shape", "other_shape"}),
    Entry("Prune", [prune], host_memory={"shape"}),
    Entry("ToDense", [to_dense], host_memory={"shape"}),
    Entry("FromDense", [from_dense], host_memory={"threshold", "offset", "given_shape", "shape"}),
    # Rows
    Entry("ScatterRows", [add, prune], host_memory={"num_rows"}),
    Entry("GatherRows", [add, to_dense], not_portable=GRADIENT_ONLY),
    Entry(
        "SumRows",
        [submanifold_conv],
        not_portable="Only a bias's gradient and training across replicas use it.",
    ),
]
