"""Runs a convolution over a window that is already checked, and defines its gradients."""

import itertools
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.grids.batch_norm import NormSettings
from tf_sparse_ops._ops.grids.find_table import find_table
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, on_sites
from tf_sparse_ops._ops.grids.int8_conv import Int8Kernel
from tf_sparse_ops._ops.grids.random_strides import Starts
from tf_sparse_ops._ops.grids.table import Table, reverse
from tf_sparse_ops._ops.plumbing.geometry import Window
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    optional,
    row_count,
    unneeded_inputs,
)


def conv_operands(grid: GridLike, kernel: TensorLike) -> tuple[SparseGrid, tf.Tensor]:
    """Converts a grid and a kernel, and checks that they have the same number of axes."""
    checked = as_grid(grid, check_rules=False)
    kernel = as_floats(kernel, "kernel", checked["features"].dtype)
    columns, rank = checked["coords"].shape[1], kernel.shape.rank
    if rank is None or rank < 3 or not kernel.shape[:-2].is_fully_defined():
        raise ValueError(
            "`kernel` must have shape [*size, channels, channels] with a statically known size, "
            f"but has {kernel.shape}."
        )
    if columns is not None and rank != columns + 1:
        raise ValueError(
            f"`kernel` must have rank {columns + 1} for a grid with {columns - 1} axes, "
            f"but has shape {kernel.shape}."
        )
    return checked, kernel


def convolve(
    grid: SparseGrid,
    kernel: tf.Tensor | Int8Kernel,
    bias: TensorLike | None,
    window: Window,
    *,
    submanifold: bool = False,
    target: GridLike | None = None,
    starts: Starts | None = None,
    groups: int = 1,
    norm: NormSettings | None = None,
    residual: tf.Tensor | None = None,
    fused_multiply_add: bool = True,
) -> SparseGrid:
    """What all convolutions share. Most arguments are those of `conv_transpose`.

    Args:
        submanifold: The output has the input's sites.
        groups: Of a transposed kernel. Those of any other follow from its shape.
        norm: A batch norm to apply with its given statistics. It runs in the same op, on each block
            of rows while that is still in the processor's cache.
        residual: Features on the output's sites, to add between `norm` and its activation.
        fused_multiply_add: If false, every CPU gives the same bits, more slowly.
    """
    features = grid["features"]
    table, output_sites = find_table(grid, window, grid if submanifold else target, starts)
    if isinstance(kernel, Int8Kernel):
        return on_sites(output_sites, kernel.convolve(features, table, bias, norm, residual))
    biases = [] if bias is None else [as_floats(bias, "bias", features.dtype)]
    attrs = {
        "transposed": window.transposed,
        "groups": groups,
        "symmetric": submanifold and window.is_centered(),
        "fused_multiply_add": fused_multiply_add,
    }
    if norm is None:
        output = raw_ops.sparse_ops_sparse_conv(features, kernel, *table, biases, **attrs)
    else:
        output = raw_ops.sparse_ops_sparse_conv_batch_norm(
            features,
            kernel,
            *table,
            bias=biases,
            residual=optional(residual),
            **norm.op_inputs(features.dtype),
            **attrs,
        )
    return on_sites(output_sites, output)


def _attrs_of(op: tf.Operation) -> dict[str, Any]:
    return {name: op.get_attr(name) for name in ("transposed", "groups", "symmetric")}


class _Bilinear:
    """A convolution and its two gradients, on the table and with the attributes of `op`.

    A convolution is linear in its features and in its kernel. The gradient of any of the three is
    therefore made of the other two, to any order.
    """

    def __init__(self, op: tf.Operation, *, has_reversed_table: bool = False) -> None:
        self.features, self.kernel = op.inputs[:2]
        self._given_table = Table(*op.inputs[2:4])
        self._has_reversed_table = has_reversed_table
        self._other_side = op.inputs[4] if has_reversed_table else self.features
        self._attrs = _attrs_of(op)

    def _table(self, *, reversed_: bool) -> Table:
        """The op reads a symmetric table as its own reverse, with the taps mirrored."""
        if self._attrs["symmetric"] or reversed_ == self._has_reversed_table:
            return self._given_table
        return reverse(self._given_table, self._other_side)

    def output(self, features: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        table = self._table(reversed_=False)
        return raw_ops.sparse_ops_sparse_conv(features, kernel, *table, [], **self._attrs)

    def features_grad(self, kernel: tf.Tensor, grad: tf.Tensor) -> tf.Tensor:
        table = self._table(reversed_=True)
        return raw_ops.sparse_ops_sparse_conv_features_grad(
            self.features, kernel, *table, grad, **self._attrs
        )

    def kernel_grad(self, features: tf.Tensor, grad: tf.Tensor) -> tf.Tensor:
        table = self._table(reversed_=False)
        return raw_ops.sparse_ops_sparse_conv_kernel_grad(
            features, self.kernel, *table, grad, **self._attrs
        )


@tf.RegisterGradient("SparseOps>SparseConv")
def _sparse_conv_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    bilinear, grad = _Bilinear(op), tf.convert_to_tensor(grad)
    unneeded = unneeded_inputs(op)
    return [
        None if 0 in unneeded else bilinear.features_grad(bilinear.kernel, grad),
        None if 1 in unneeded else bilinear.kernel_grad(bilinear.features, grad),
        None,
        None,
        *[raw_ops.sparse_ops_sum_rows(grad) for _ in op.inputs[4:]],
    ]


@tf.RegisterGradient("SparseOps>SparseConvFeaturesGrad")
def _features_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    bilinear = _Bilinear(op, has_reversed_table=True)
    to_kernel = bilinear.kernel_grad(upstream, op.inputs[4])
    return [None, to_kernel, None, None, bilinear.output(upstream, bilinear.kernel)]


@tf.RegisterGradient("SparseOps>SparseConvKernelGrad")
def _kernel_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    bilinear = _Bilinear(op)
    to_features = bilinear.features_grad(upstream, op.inputs[4])
    return [to_features, None, None, None, bilinear.output(bilinear.features, upstream)]


@tf.RegisterGradient("SparseOps>SumRows")
def _sum_rows_grad(op: tf.Operation, grad: tf.Tensor) -> tf.Tensor:
    return tf.tile(grad[None], host_argument([row_count(op.inputs[0]), 1], tf.int64))


@tf.RegisterGradient("SparseOps>SparseConvBatchNorm")
def _fused_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    """Gradients at inference are rare, so this runs the two ops again, apart, under a tape."""
    # One tensor may be given as two inputs. Copies let the tape tell those apart. A copy of epsilon
    # or the slope would leave the host.
    is_learnt = [x.dtype.is_floating and index not in (8, 9) for index, x in enumerate(op.inputs)]
    inputs = [tf.identity(x) if own else x for x, own in zip(op.inputs, is_learnt, strict=True)]
    conv_inputs, norm_inputs, slope = inputs[:4], inputs[4:9], inputs[9]
    biases_end = 10 + op.get_attr("has_bias")
    biases, residuals = inputs[10:biases_end], inputs[biases_end:]
    floats = list(itertools.compress(inputs, is_learnt))
    with tf.GradientTape() as tape:
        tape.watch(floats)
        convolved = raw_ops.sparse_ops_sparse_conv(*conv_inputs, biases, **_attrs_of(op))
        norm_slope = host_argument(1.0, tf.float64) if residuals else slope
        output, _, _ = raw_ops.sparse_ops_batch_norm(
            convolved, *norm_inputs, norm_slope, training=False
        )
        for residual in residuals:
            output += residual
            output = tf.where(output <= 0, output * tf.cast(slope, output.dtype), output)
    gradients = iter(tape.gradient(output, floats, tf.convert_to_tensor(grad)))
    return [next(gradients) if own else None for own in is_learnt]
