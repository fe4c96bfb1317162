"""The sparse ResNet classifier."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.grid import GridLike
from tf_sparse_ops._ops.plumbing.checks import Sizes, checked_int
from tf_sparse_ops.layers.base import GridShapes, Shape, serializable
from tf_sparse_ops.models.blocks import ResidualBlock, resampling_block, submanifold_block
from tf_sparse_ops.models.head import Head
from tf_sparse_ops.models.network import Levels
from tf_sparse_ops.models.stages import Stages


@serializable
class ResNet(Stages):
    """From a grid's features `[N, C]` to each sample's logits `[B, classes]`.

    A submanifold convolution leads into levels of residual blocks, joined by convolutions of size 2
    and stride 2. The mean of the last level's sites goes to a dense layer.

    Called with `return_levels=True`, it also returns a dict of each level's output grid: `level_0`,
    which is the finest, `level_1` and so on. `encoder_layers()` lists all layers before the mean.

    Args:
        classes: The number of classes, each of which gets a logit.
        channels: The width of each level, finest first.
        blocks: Residual blocks in a level: an int, or one for each level.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.
        epsilon: Batch norm's epsilon. By default it is Keras's 1e-3.

    >>> tso.models.ResNet(40, [16, 32], blocks=1)(tso.layers.GridInput(1, 3)).shape
    (None, 40)
    """

    settings = ("classes", "channels", "blocks", "momentum", "synchronized")
    encoder_prefixes = ("stem", "level_", "down_")

    def __init__(
        self,
        classes: int,
        channels: Sequence[int] = (32, 64, 128, 256),
        *,
        blocks: Sizes = 2,
        momentum: float = 0.9,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, blocks, momentum, synchronized, **kwargs)
        self.classes = checked_int(classes, "classes")
        self.keep("stem", submanifold_block, self.channels[0], 3, self._norm)
        for level, width in enumerate(self.channels):
            if level > 0:
                self.keep(f"down_{level}", resampling_block, layers.SparseConv, width, self._norm)
            self.keep_stack("level", level, ResidualBlock, width, 3, self._norm)
        self.keep("pool", layers.GlobalPool)
        self.keep("head", Head, self.classes)

    def compute_output_shape(self, input_shape: GridShapes) -> Shape:  # type: ignore[override]
        return None, self.classes

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[tf.Tensor, Levels]:
        levels = self.run_encoder("level", self.stem(grid, training=training), training)
        deepest = levels[f"level_{len(self.channels) - 1}"]
        return self.head(self.pool(deepest)), levels
