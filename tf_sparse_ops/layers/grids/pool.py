"""Pooling layers."""

from typing import Any

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, require_grid
from tf_sparse_ops._ops.grids.pool import DIVISORS, avg_pool, max_pool, unpool
from tf_sparse_ops._ops.grids.random_strides import Starts
from tf_sparse_ops._ops.plumbing.checks import (
    Padding,
    Sizes,
    checked_choice,
    checked_padding,
    checked_sizes,
)
from tf_sparse_ops._ops.plumbing.geometry import pooling_window, require_within_limits
from tf_sparse_ops.layers.base import GridLayer, GridShapes, serializable


class PoolBase(GridLayer):
    """The window that all pooling layers have."""

    settings: tuple[str, ...] = ("pool_size", "strides", "padding", "dilation_rate")

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Padding = "valid",
        *,
        dilation_rate: Sizes = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.pool_size = checked_sizes(pool_size, "pool_size")
        self.strides = checked_sizes(pool_size if strides is None else strides, "strides")
        self.padding = checked_padding(padding)
        self.dilation_rate = checked_sizes(dilation_rate, "dilation_rate")

    def build(self, input_shape: GridShapes) -> None:
        """Refuses now a window that would otherwise fail only at the first batch."""
        require_grid(input_shape, self.name)
        columns = input_shape["coords"][-1]
        if columns is not None:
            window = pooling_window(
                columns - 1, self.pool_size, self.strides, self.padding, self.dilation_rate
            )
            require_within_limits(window)


@serializable
class MaxPool(PoolBase):
    """`tso.max_pool` as a layer: features `[N, C]` to `[M, C]`. The call takes a `target`.

    Args:
        pool_size: The window's size: an int, or one for each axis.
        strides: An int, or one for each axis. `None` means `pool_size`.
        padding: `"valid"`, `"same"` or numbers, as in `tso.conv`.
        dilation_rate: The distance between taps: an int, or one for each axis.

    >>> tso.layers.MaxPool(3, strides=2, padding=1)(tso.layers.GridInput(8, 3))["features"].shape
    (None, 8)
    """

    def call(self, grid: GridLike, target: GridLike | None = None) -> SparseGrid:
        return max_pool(grid, target=target, **self.arguments())


@serializable
class AvgPool(PoolBase):
    """`tso.avg_pool` as a layer: features `[N, C]` to `[M, C]`. The call takes a `target`.

    Args:
        divisor: The sum is divided by the number of active inputs (`"active"`), or by the window's
            whole volume (`"window"`). The other arguments are those of `MaxPool`.

    >>> tso.layers.AvgPool(2, divisor="window")(tso.layers.GridInput(8, 3))["features"].shape
    (None, 8)
    """

    settings = (*PoolBase.settings, "divisor")

    def __init__(self, *args: Any, divisor: str = "active", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.divisor = checked_choice(divisor, "divisor", DIVISORS)

    def call(self, grid: GridLike, target: GridLike | None = None) -> SparseGrid:
        return avg_pool(grid, target=target, **self.arguments())


@serializable
class Unpool(PoolBase):
    """`tso.unpool` as a layer: features `[N, C]` to `[M, C]` on the sites of the call's `target`.

    It takes the arguments of the pooling that it undoes, as in `MaxPool`. The call's `starts` are
    those of `tso.unpool`.

    >>> fine = tso.layers.GridInput(8, 3)
    >>> tso.layers.Unpool(2)(tso.layers.MaxPool(2)(fine), target=fine)["features"].shape
    (None, 8)
    """

    def call(self, grid: GridLike, target: GridLike, starts: Starts | None = None) -> SparseGrid:
        return unpool(grid, target, starts=starts, **self.arguments())
