"""Pooling layers."""

from typing import Any

from tf_sparse_ops.layers.base import GridLayer, serializable
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops.ops.grids.pool import DIVISORS, avg_pool, max_pool, unpool
from tf_sparse_ops.ops.grids.random_strides import Starts
from tf_sparse_ops.ops.plumbing.checks import (
    Padding,
    Sizes,
    checked_choice,
    checked_padding,
    checked_sizes,
)


class PoolBase(GridLayer):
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


@serializable
class MaxPool(PoolBase):
    """`tso.max_pool` as a layer: features `[N, C]` to `[M, C]`. A `target` goes to the call.

    >>> tso.layers.MaxPool(3, strides=2, padding=1)(tso.layers.GridInput(8, 3))["features"].shape
    (None, 8)
    """

    def call(self, grid: GridLike, target: GridLike | None = None) -> SparseGrid:
        return max_pool(grid, target=target, **self.arguments())


@serializable
class AvgPool(PoolBase):
    """`tso.avg_pool` as a layer: features `[N, C]` to `[M, C]`. A `target` goes to the call.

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

    >>> fine = tso.layers.GridInput(8, 3)
    >>> tso.layers.Unpool(2)(tso.layers.MaxPool(2)(fine), target=fine)["features"].shape
    (None, 8)
    """

    def call(self, grid: GridLike, target: GridLike, starts: Starts | None = None) -> SparseGrid:
        return unpool(grid, target, starts=starts, **self.arguments())
