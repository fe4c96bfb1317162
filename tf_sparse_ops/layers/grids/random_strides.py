"""Layers whose strides are drawn anew in each training step."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops._ops.grids.pool import max_pool
from tf_sparse_ops._ops.grids.random_strides import random_starts, regular_starts
from tf_sparse_ops._ops.plumbing.checks import Sizes
from tf_sparse_ops.layers.base import GridLayer, GridShapes, GridSpec, serializable, shapes_of
from tf_sparse_ops.layers.grids.pool import PoolBase
from tf_sparse_ops.layers.grids.sparse_conv import ConvBase

Drawn = tuple[SparseGrid, list[tf.Tensor]]


class _Randomized(GridLayer):
    """With `return_starts`, the output is the grid and the draw."""

    strides: Sizes

    def __init__(
        self, *args: Any, seed: int | None = None, return_starts: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        if np.max(self.strides) == 1:
            raise ValueError(f"{self.name} needs `strides` above 1 to have anything to draw.")
        self.seed, self.return_starts = seed, return_starts
        self.seed_generator = keras.random.SeedGenerator(seed)

    def _draw(self, grid: GridLike, size: Sizes, training: bool | None) -> list[tf.Tensor]:
        if not training:
            return regular_starts(grid)
        window = {name: getattr(self, name) for name in ("strides", "padding", "dilation_rate")}
        return random_starts(grid, size, seed=self.seed_generator, **window)

    def _outputs(self, grid: Any, starts: Any) -> Any:
        return (grid, starts) if self.return_starts else grid

    def compute_output_shape(self, input_shape: GridShapes) -> Any:
        grid = super().compute_output_shape(input_shape)
        columns = grid["coords"][1]
        return self._outputs(grid, [] if columns is None else [(None,)] * (columns - 1))

    def compute_output_spec(self, grid: GridSpec, *args: Any, **kwargs: Any) -> Any:
        if not self.built:
            self.build(shapes_of(grid))
        output = self.output_spec(super().compute_output_shape(shapes_of(grid)))
        axes = range(grid["coords"].shape[1] - 1)
        return self._outputs(output, [keras.KerasTensor((None,), "int64") for _ in axes])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed, "return_starts": self.return_starts}


@serializable
class RandomizedStrideConv(_Randomized, ConvBase):
    """`SparseConv` with `tso.random_starts` in training: features `[N, Cin]` to `[M, filters]`.

    It takes the arguments of `SparseConv` and these two. At inference its strides are regular.

    Args:
        seed: The seed of the layer's Keras seed generator.
        return_starts: Also return the draw, for an inverse's `starts`. The inverse needs `starts`
            only if the coarse sites have changed since, or have passed into or out of a
            `tf.function`.

    >>> fine = tso.layers.GridInput(8, 3)
    >>> coarse, starts = tso.layers.RandomizedStrideConv(16, 2, 2, return_starts=True)(fine)
    >>> up = tso.layers.SparseConvTranspose(8, 2, 2)
    >>> up(coarse, target=fine, starts=starts)["features"].shape
    (None, 8)
    """

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid | Drawn:
        starts = self._draw(grid, self.kernel_size, training)
        output = self._activated(self.convolve(grid, starts=starts))
        return self._outputs(output, starts)


@serializable
class RandomizedStrideMaxPool(_Randomized, PoolBase):
    """`MaxPool` with the strides of `RandomizedStrideConv`: features `[N, C]` to `[M, C]`.

    It takes the arguments of `MaxPool`, and `seed` and `return_starts` as in
    `RandomizedStrideConv`.

    >>> fine = tso.layers.GridInput(8, 3)
    >>> coarse, starts = tso.layers.RandomizedStrideMaxPool(2, return_starts=True)(fine)
    >>> tso.layers.Unpool(2)(coarse, target=fine, starts=starts)["features"].shape
    (None, 8)
    """

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid | Drawn:
        starts = self._draw(grid, self.pool_size, training)
        return self._outputs(max_pool(grid, starts=starts, **self.arguments()), starts)
