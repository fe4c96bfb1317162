"""The convolutions. They differ only in how their table is made."""

import functools
import itertools
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops.ops.grids.find_table import find_table
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid, as_grid, ndim_of, new_grid
from tf_sparse_ops.ops.grids.random_strides import Starts
from tf_sparse_ops.ops.grids.table import Rulebook, reverse
from tf_sparse_ops.ops.plumbing.checks import Padding, Sizes, checked_int
from tf_sparse_ops.ops.plumbing.geometry import Window, make_window
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.tensors import TensorLike, as_floats, row_count, unneeded_inputs


def submanifold_conv(
    grid: GridLike,
    kernel: TensorLike,
    *,
    padding: Padding = "same",
    dilation_rate: Sizes = 1,
    bias: TensorLike | None = None,
) -> SparseGrid:
    """Convolves at the grid's own sites, so that it stays as sparse as it is.

    Args:
        grid: Has features `[N, Cin]`.
        kernel: `[*size, Cin / groups, Cout]`, as in Keras. It is cast to the features' dtype.
        padding: Only shifts the window. `"same"` centres it; an even size leans to the high side.
        dilation_rate: An int, or one for each axis.
        bias: `[Cout]`, added at every output site.

    Returns:
        A grid with the same sites and features `[N, Cout]`.

    >>> grid, _ = tso.from_coords([[0, 0], [0, 1], [0, 5]], [[1.0], [2.0], [4.0]])
    >>> tso.submanifold_conv(grid, tf.ones([3, 1, 1]))["features"].numpy().tolist()
    [[3.0], [3.0], [4.0]]
    """
    grid, kernel = _operands(grid, kernel)
    window = make_window(kernel.shape[:-2], 1, padding, dilation_rate)
    return _convolve(grid, kernel, bias, window, grid, symmetric=window.is_centered())


def conv(
    grid: GridLike,
    kernel: TensorLike,
    *,
    strides: Sizes = 1,
    padding: Padding = "valid",
    dilation_rate: Sizes = 1,
    target: GridLike | None = None,
    bias: TensorLike | None = None,
    starts: Starts | None = None,
) -> SparseGrid:
    """Convolves as a dense layer would, at every site whose window holds an input.

    Args:
        grid: Has features `[N, Cin]`.
        kernel: `[*size, Cin / groups, Cout]`, as in Keras. It is cast to the features' dtype.
        strides: An int, or one for each axis.
        padding: `"valid"` or `"same"` as in Keras. Or, as in PyTorch, an int, or for each axis an
            int or a `(before, after)` pair.
        dilation_rate: An int, or one for each axis.
        target: A grid whose sites and shape the output takes instead.
        bias: `[Cout]`, added at every output site.
        starts: Randomized strides, from `random_starts`.

    Returns:
        A grid with features `[M, Cout]`.

    >>> grid, _ = tso.from_coords([[0, 0], [0, 1], [0, 5]], [[1.0], [2.0], [4.0]])
    >>> coarse = tso.conv(grid, tf.ones([2, 1, 1]), strides=2)
    >>> coarse["coords"].numpy().tolist(), coarse["features"].numpy().tolist()
    ([[0, 0], [0, 2]], [[3.0], [4.0]])
    """
    grid, kernel = _operands(grid, kernel)
    window = make_window(kernel.shape[:-2], strides, padding, dilation_rate)
    return _convolve(grid, kernel, bias, window, target, starts)


def conv_transpose(
    grid: GridLike,
    kernel: TensorLike,
    *,
    strides: Sizes = 1,
    padding: Padding = "valid",
    dilation_rate: Sizes = 1,
    target: GridLike | None = None,
    groups: int = 1,
    output_padding: Sizes | None = None,
    bias: TensorLike | None = None,
    starts: Starts | None = None,
) -> SparseGrid:
    """The adjoint of `conv` with the same kernel and window.

    Args:
        grid: Has features `[N, Cin]`.
        kernel: `[*size, Cout / groups, Cin]`, as in Keras. It is cast to the features' dtype.
        strides: As in `conv`.
        padding: As in `conv`.
        dilation_rate: As in `conv`.
        target: A grid whose sites and shape the output takes, as on the way up a U-Net. Without
            one, every position that an input reaches becomes a site.
        groups: The number of channel groups.
        output_padding: Cells added to the high end of each extent. A `target` overrides it.
        bias: `[Cout]`, added at every output site.
        starts: The randomized strides to undo. They need a `target`.

    Returns:
        A grid with features `[M, Cout]`.

    >>> grid, _ = tso.from_coords([[0, 3]], [[5.0]])
    >>> tso.conv_transpose(grid, tf.ones([2, 1, 1]), strides=2)["coords"].numpy().tolist()
    [[0, 6], [0, 7]]
    """
    grid, kernel = _operands(grid, kernel)
    window = make_window(
        kernel.shape[:-2], strides, padding, dilation_rate, output_padding, transposed=True
    )
    groups = checked_int(groups, "groups")
    return _convolve(grid, kernel, bias, window, target, starts, groups=groups)


def permutohedral_conv(
    grid: GridLike, kernel: TensorLike, *, bias: TensorLike | None = None
) -> SparseGrid:
    """A submanifold convolution on the permutohedral lattice: in 2-D, the hexagonal one.

    Its taps are the centre, a step either way along each axis, and a step up one axis and down
    another. They come in SparseConvNet's order: the centre, and then the rest ascending with the
    last axis most significant. In 2-D the centre is tap 3, in its sorted place.

    Args:
        grid: Has features `[N, Cin]`, on D axes.
        kernel: `[D * D + D + 1, Cin / groups, Cout]`.
        bias: `[Cout]`.

    Returns:
        A grid with the same sites and features `[N, Cout]`.

    >>> grid, _ = tso.from_coords([[0, 0, 0], [0, 1, -1], [0, 1, 1]], None)
    >>> tso.permutohedral_conv(grid, tf.ones([7, 1, 1]))["features"].numpy().tolist()
    [[2.0], [2.0], [1.0]]
    """
    grid = as_grid(grid, check_rules=False)
    kernel, ndim = as_floats(kernel, "kernel", grid["features"].dtype), ndim_of(grid["coords"])
    taps = _permutohedral_taps(ndim)
    if not kernel.shape.is_compatible_with([len(taps), None, None]):
        raise ValueError(
            f"`kernel` must have shape [{len(taps)}, channels, channels] for a grid with {ndim} "
            f"axes, but has {kernel.shape}."
        )
    window = make_window((3,) * ndim, 1, "same", 1)._replace(taps=taps)
    return _convolve(grid, kernel, bias, window, grid)


@functools.cache
def _permutohedral_taps(ndim: int) -> tuple[int, ...]:
    """As taps of a centred window of size 3."""
    steps = np.eye(ndim + 1, ndim, dtype=int)  # Each axis, and none.
    distinct = {tuple(up - down) for up, down in itertools.product(steps, steps)}
    offsets = sorted(distinct, key=lambda step: step[::-1])
    if ndim != 2:
        offsets.sort(key=any)
    return tuple(int(np.ravel_multi_index(np.add(step, 1), (3,) * ndim)) for step in offsets)


def _operands(grid: GridLike, kernel: TensorLike) -> tuple[SparseGrid, tf.Tensor]:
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


def _convolve(
    grid: SparseGrid,
    kernel: tf.Tensor,
    bias: TensorLike | None,
    window: Window,
    target: GridLike | None,
    starts: Starts | None = None,
    **attrs: Any,
) -> SparseGrid:
    features = grid["features"]
    rulebook, output_sites = find_table(grid, window, target, starts)
    biases = [] if bias is None else [as_floats(bias, "bias", features.dtype)]
    output = raw_ops.sparse_ops_sparse_conv(
        features, kernel, *rulebook, biases, transposed=window.transposed, **attrs
    )
    return new_grid(output, *output_sites)


def conv_attrs(op: tf.Operation) -> dict[str, Any]:
    return {name: op.get_attr(name) for name in ("transposed", "groups", "symmetric")}


class _Bilinear:
    """A convolution is linear in its features and in its kernel, so it and its two gradients are
    each other's gradients, to any order."""

    def __init__(self, op: tf.Operation, *, has_reversed_table: bool = False) -> None:
        self.features, self.kernel = op.inputs[:2]
        self._rulebook = Rulebook(*op.inputs[2:4])
        self._has_reversed_table = has_reversed_table
        self._other_side = op.inputs[4] if has_reversed_table else self.features
        self._attrs = conv_attrs(op)

    def _table(self, *, reversed_: bool) -> Rulebook:
        if self._attrs["symmetric"] or reversed_ == self._has_reversed_table:
            return self._rulebook
        return reverse(self._rulebook, self._other_side)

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
    return tf.tile(grad[None], [row_count(op.inputs[0]), 1])
