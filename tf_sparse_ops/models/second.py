"""A LiDAR backbone in the style of SECOND (Yan, Mao and Li, 2018)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.extent import bounded_to
from tf_sparse_ops._ops.grids.grid import GridLike
from tf_sparse_ops._ops.plumbing.checks import Sizes, checked_int, checked_sizes, per_axis
from tf_sparse_ops.layers.base import GridShapes, Shape, serializable
from tf_sparse_ops.models.blocks import ConvBlock, submanifold_block
from tf_sparse_ops.models.network import Levels
from tf_sparse_ops.models.stages import Stages


@serializable
class SecondBackbone(Stages):
    """From a 3-D grid's features `[N, C]` to a bird's-eye-view map `[B, X, Y, Z * filters]`.

    Each level has `blocks` submanifold convolutions. A 3x3x3 convolution of stride 2 and padding 1
    leads to the next level. A last convolution, of size 3 and stride 2 along the height alone,
    leads to the map. Batch norm and ReLU follow each convolution. Four levels divide the width and
    length by 8. The map's channel `z * filters + c` is filter c at height z. For OpenPCDet's
    weights, use `VoxelBackbone8x`.

    Called with `return_levels=True`, it also returns a dict of each level's output grid: `level_0`,
    which is the finest, `level_1` and so on. `encoder_layers()` lists the levels' layers.

    Args:
        extent: The grid's extent, as x, y and height. Voxelize with `bounds` that give this extent.
            A grid of another extent is an error.
        channels: The width of each level, finest first.
        blocks: The convolutions in a level: an int, or one for each level.
        filters: The output channels of the last convolution.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.
        epsilon: Batch norm's epsilon. By default it is Keras's 1e-3.

    >>> backbone = tso.models.SecondBackbone((1408, 1600, 40))
    >>> backbone(tso.layers.GridInput(4, 3)).shape
    (None, 176, 200, 256)
    """

    settings = ("extent", "channels", "blocks", "filters", "momentum", "synchronized")
    encoder_prefixes = ("level_", "down_")

    def __init__(
        self,
        extent: Sizes,
        channels: Sequence[int] = (16, 32, 64, 64),
        *,
        blocks: Sizes = 2,
        filters: int = 128,
        momentum: float = 0.9,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, blocks, momentum, synchronized, **kwargs)
        self.extent = per_axis(checked_sizes(extent, "extent"), "extent", 3)
        self.filters = checked_int(filters, "filters")
        shrinkage = 2 ** (len(self.channels) - 1)
        x, y, z = (math.ceil(size / shrinkage) for size in self.extent)
        if z < 3:
            raise ValueError(
                f"The last level must be at least 3 cells high, but `extent` {self.extent} leaves "
                f"it {z} after {len(self.channels)} levels."
            )
        z = (z - 1) // 2
        self._map_shape = x, y, z * filters

        for level, width in enumerate(self.channels):
            if level > 0:
                down = partial(layers.SparseConv, width, 3, 2, 1)
                self.keep(f"down_{level}", ConvBlock, down, self._norm, "relu")
            self.keep_stack("level", level, submanifold_block, width, 3, self._norm)
        squash = partial(layers.SparseConv, filters, (1, 1, 3), (1, 1, 2))
        self.keep("squash", ConvBlock, squash, self._norm, "relu")
        self.keep("to_dense", layers.ToDense, (x, y, z))
        self.keep("fold_height", keras.layers.Reshape, self._map_shape)

    def compute_output_shape(self, input_shape: GridShapes) -> Shape:  # type: ignore[override]
        return None, *self._map_shape

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[tf.Tensor, Levels]:
        # Bounds keep the strided convolutions from making sites beyond the map's edge. The symbolic
        # call that builds the layers has no values to bound.
        if not keras.backend.is_keras_tensor(grid["shape"]):
            grid = bounded_to(grid, self.extent, self.name)
        levels = self.run_encoder("level", grid, training)
        deepest = levels[f"level_{len(self.channels) - 1}"]
        return self.fold_height(self.to_dense(self.squash(deepest, training=training))), levels
