"""The sparse U-Net."""

from collections.abc import Sequence
from typing import Any

from tf_sparse_ops import layers
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.models.blocks import ResidualBlock, Stages, resampling_block, submanifold_block
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops.ops.plumbing.checks import Sizes, checked_sizes


@serializable
class UNet(Stages):
    """A U-Net from a grid's features `[N, C]` to `[N, channels[0]]` on the same sites.

    A level has `blocks` blocks on the way down and, except the last, as many on the way up, after
    joining its skip. Levels are joined by convolutions of size and stride 2, and their inverses.
    Batch norm and ReLU follow every convolution.

    Args:
        channels: The width of each level, finest first.
        blocks: An int, or one for each level.
        residual: A block is two convolutions around a shortcut, not a single convolution.
        kernel_size: Of the submanifold convolutions.
        momentum: Of batch norm's moving statistics.
        synchronized: Batch norm's statistics are those of all replicas.

    >>> unet = tso.models.UNet([16, 32, 48], blocks=1)
    >>> unet(tso.layers.GridInput(4, 3))["features"].shape
    (None, 16)
    """

    settings = ("channels", "blocks", "residual", "kernel_size", "momentum", "synchronized")

    def __init__(
        self,
        channels: Sequence[int] = (32, 64, 96, 128, 160),
        *,
        blocks: Sizes = 2,
        residual: bool = False,
        kernel_size: Sizes = 3,
        momentum: float = 0.9,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, blocks, momentum, synchronized, **kwargs)
        self.residual = residual
        self.kernel_size = checked_sizes(kernel_size, "kernel_size")
        self.filters = self.channels[0]

        block: Any = ResidualBlock if residual else submanifold_block
        for level, width in enumerate(self.channels):
            if level > 0:
                self.keep(f"down_{level}", resampling_block, layers.SparseConv, width, self._norm)
            self.keep_stack("encoder", level, block, width, self.kernel_size, self._norm)
        for level, width in reversed(list(enumerate(self.channels[:-1]))):
            self.keep(
                f"up_{level}", resampling_block, layers.SparseConvTranspose, width, self._norm
            )
            self.keep(f"join_{level}", layers.Concat)
            self.keep_stack("decoder", level, block, width, self.kernel_size, self._norm)

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        levels = [self.run_stack("encoder", 0, grid, training)]
        for level in range(1, len(self.channels)):
            x = getattr(self, f"down_{level}")(levels[-1], training=training)
            levels.append(self.run_stack("encoder", level, x, training))
        x = levels.pop()
        for level in reversed(range(len(levels))):
            skip = levels.pop()
            x = getattr(self, f"up_{level}")(x, target=skip, training=training)
            x = getattr(self, f"join_{level}")([x, skip])
            x = self.run_stack("decoder", level, x, training)
        return x
