"""OpenPCDet's `VoxelBackBone8x`, followed by its `HeightCompression`."""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.extent import bounded_to
from tf_sparse_ops._ops.grids.grid import GridLike
from tf_sparse_ops._ops.plumbing.checks import Padding, Sizes, checked_sizes, per_axis
from tf_sparse_ops.layers.base import GridShapes, Shape, serializable
from tf_sparse_ops.models.blocks import ConvBlock, Norm, Stack, submanifold_block
from tf_sparse_ops.models.network import GridNetwork, Levels

_SPARE_LAYER = (0, 0, 1)  # With it, a height of 40 shrinks as 41, 21, 11, 5, 2.
_LEAST_HEIGHT = 24


@serializable
class VoxelBackbone8x(GridNetwork):
    """The backbone of SECOND, PV-RCNN and CenterPoint: a grid on x, y, z to a map from above.

    The map is `[B, X / 8, Y / 8, 256]` for a height of 40. Its channel `c * 2 + z` is feature c at
    height z. The 2 is the number of height layers that are left at the end, which may differ for
    another height.

    It loads OpenPCDet's weights, with `load_state_dict(model, state, "openpcdet")`.

    Called with `return_levels=True`, it also returns a dict of each level's output grid: `conv1` to
    `conv4`, and `conv_out`. `encoder_layers()` lists the layers up to `conv4`.

    Args:
        extent: OpenPCDet's `grid_size`: x, y and height. Voxelize with `bounds` that give this
            extent. The model adds OpenPCDet's spare layer of height itself. A grid of another
            extent is an error.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.

    >>> tso.models.VoxelBackbone8x((1408, 1600, 40))(tso.layers.GridInput(4, 3)).shape
    (None, 176, 200, 256)
    """

    settings = ("extent", "momentum", "synchronized")

    def __init__(
        self,
        extent: Sizes = (1408, 1600, 40),
        *,
        momentum: float = 0.99,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.extent = x, y, z = per_axis(checked_sizes(extent, "extent"), "extent", 3)
        if z < _LEAST_HEIGHT:
            raise ValueError(
                f"`extent` is x, y and a height of at least {_LEAST_HEIGHT}, but is {self.extent}."
            )
        self.momentum, self.synchronized = momentum, synchronized
        norm, shared = Norm(momentum, synchronized), self.shared_settings()

        def halving_level(width: int, padding: Padding, name: str) -> Stack:
            down = ConvBlock(
                partial(layers.SparseConv, width, 3, 2, padding), norm, "relu", **shared
            )
            rest = [submanifold_block(width, 3, norm, **shared) for _ in range(2)]
            return Stack([down, *rest], name=name, **shared)

        self.conv_input = submanifold_block(16, 3, norm, name="conv_input", **shared)
        self.conv1 = Stack([submanifold_block(16, 3, norm, **shared)], name="conv1", **shared)
        self.conv2 = halving_level(32, 1, "conv2")
        self.conv3 = halving_level(64, 1, "conv3")
        self.conv4 = halving_level(64, (1, 1, 0), "conv4")
        squash = partial(layers.SparseConv, 128, (1, 1, 3), (1, 1, 2))
        self.conv_out = ConvBlock(squash, norm, "relu", name="conv_out", **shared)

        length, width, height = -(-x // 8), -(-y // 8), (z - 8) // 16
        self._map_shape = length, width, 128 * height
        self.to_dense = layers.ToDense((length, width, height), name="to_dense", **shared)
        self.height_last = keras.layers.Permute((1, 2, 4, 3), name="height_last", **shared)
        self.fold_height = keras.layers.Reshape(self._map_shape, name="fold_height", **shared)

    def encoder_layers(self) -> list[keras.Layer]:
        return [self.conv_input, self.conv1, self.conv2, self.conv3, self.conv4]

    def level_channels(self) -> dict[str, int]:
        return {"conv1": 16, "conv2": 32, "conv3": 64, "conv4": 64, "conv_out": 128}

    def compute_output_shape(self, input_shape: GridShapes) -> Shape:  # type: ignore[override]
        return None, *self._map_shape

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[tf.Tensor, Levels]:
        # The symbolic call that builds the layers has no values to bound.
        if not keras.backend.is_keras_tensor(grid["shape"]):
            grid = bounded_to(grid, self.extent, self.name, _SPARE_LAYER)
        x1 = self.conv1(self.conv_input(grid, training=training), training=training)
        x2 = self.conv2(x1, training=training)
        x3 = self.conv3(x2, training=training)
        x4 = self.conv4(x3, training=training)
        out = self.conv_out(x4, training=training)
        levels = {"conv1": x1, "conv2": x2, "conv3": x3, "conv4": x4, "conv_out": out}
        return self.fold_height(self.height_last(self.to_dense(out))), levels
