"""The public convolutions. Each makes its own kind of window, and hands it to `convolve`."""

import functools
import itertools

import numpy as np

from tf_sparse_ops._ops.grids.convolve import conv_operands, convolve
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, ndim_of
from tf_sparse_ops._ops.grids.random_strides import Starts
from tf_sparse_ops._ops.plumbing.checks import Padding, Sizes, checked_int
from tf_sparse_ops._ops.plumbing.geometry import make_window
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats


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
        grid: A grid with features `[N, Cin]`.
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
    grid, kernel = conv_operands(grid, kernel)
    window = make_window(kernel.shape[:-2], 1, padding, dilation_rate)
    return convolve(grid, kernel, bias, window, submanifold=True)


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
        grid: A grid with features `[N, Cin]`.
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
    grid, kernel = conv_operands(grid, kernel)
    window = make_window(kernel.shape[:-2], strides, padding, dilation_rate)
    return convolve(grid, kernel, bias, window, target=target, starts=starts)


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
        grid: A grid with features `[N, Cin]`.
        kernel: `[*size, Cout / groups, Cin]`, as in Keras. It is cast to the features' dtype.
        strides: As in `conv`.
        padding: As in `conv`.
        dilation_rate: As in `conv`.
        target: A grid whose sites and shape the output takes, as on the way up a U-Net. Without a
            target, every position that an input reaches becomes a site.
        groups: The number of channel groups.
        output_padding: Cells added to the high end of each extent. A `target` overrides it.
        bias: `[Cout]`, added at every output site.
        starts: The randomized strides to undo. They need a `target`. By default they are the
            strides that made `grid`.

    Returns:
        A grid with features `[M, Cout]`.

    >>> grid, _ = tso.from_coords([[0, 3]], [[5.0]])
    >>> tso.conv_transpose(grid, tf.ones([2, 1, 1]), strides=2)["coords"].numpy().tolist()
    [[0, 6], [0, 7]]
    """
    grid, kernel = conv_operands(grid, kernel)
    window = make_window(
        kernel.shape[:-2], strides, padding, dilation_rate, output_padding, transposed=True
    )
    groups = checked_int(groups, "groups")
    return convolve(grid, kernel, bias, window, target=target, starts=starts, groups=groups)


def permutohedral_conv(
    grid: GridLike, kernel: TensorLike, *, bias: TensorLike | None = None
) -> SparseGrid:
    """A submanifold convolution on the permutohedral lattice: in 2-D, the hexagonal one.

    Its taps are the centre, a step either way along each axis, and a step up one axis and down
    another. They come in SparseConvNet's order: the centre, and then the rest ascending with the
    last axis most significant. In 2-D the centre is tap 3, in its sorted place.

    Args:
        grid: A grid with features `[N, Cin]`, on D axes.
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
    return convolve(grid, kernel, bias, window, target=grid)


@functools.cache
def _permutohedral_taps(ndim: int) -> tuple[int, ...]:
    """The lattice's offsets in the kernel's order, numbered as taps of a centred cube of size 3."""
    steps = np.eye(ndim + 1, ndim, dtype=int)  # A step along each axis, and a last row of zeros.
    distinct = {tuple(up - down) for up, down in itertools.product(steps, steps)}
    offsets = sorted(distinct, key=lambda step: step[::-1])
    if ndim != 2:
        centre = (0,) * ndim
        offsets.remove(centre)
        offsets.insert(0, centre)
    return tuple(int(np.ravel_multi_index(np.add(step, 1), (3,) * ndim)) for step in offsets)
