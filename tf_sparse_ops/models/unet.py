"""The sparse U-Net."""

from collections.abc import Sequence
from typing import Any

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops._ops.plumbing.checks import Sizes, checked_sizes
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.models.blocks import ResidualBlock, resampling_block, submanifold_block
from tf_sparse_ops.models.network import Levels
from tf_sparse_ops.models.stages import Stages


@serializable
class UNet(Stages):
    """A U-Net from a grid's features `[N, C]` to `[N, channels[0]]` on the same sites.

    Each level has `blocks` blocks on the way down. Each level but the deepest has as many blocks on
    the way up, after it has joined its skip. Levels are connected by convolutions of size 2 and
    stride 2, and by their inverses. Batch norm and ReLU follow every convolution.

    Called with `return_levels=True`, it also returns a dict of each level's output grid:
    `encoder_0`, which is the finest, `encoder_1` and so on, and likewise `decoder_0`, `decoder_1`
    and so on for all levels but the deepest. `encoder_layers()` lists the layers on the way down.

    Args:
        channels: The width of each level, finest first.
        blocks: The blocks in a level: an int, or one for each level.
        residual: A block is two convolutions around a shortcut, not a single convolution.
        kernel_size: The window of the submanifold convolutions.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.
        epsilon: Batch norm's epsilon. By default it is Keras's 1e-3.

    >>> unet = tso.models.UNet([16, 32, 48], blocks=1)
    >>> unet(tso.layers.GridInput(4, 3))["features"].shape
    (None, 16)
    """

    settings = ("channels", "blocks", "residual", "kernel_size", "momentum", "synchronized")
    encoder_prefixes = ("encoder_", "down_")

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

    def level_channels(self) -> dict[str, int]:
        encoder = {f"encoder_{level}": width for level, width in enumerate(self.channels)}
        decoder = {f"decoder_{level}": width for level, width in enumerate(self.channels[:-1])}
        return encoder | decoder

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[SparseGrid, Levels]:
        levels = self.run_encoder("encoder", grid, training)
        deepest = len(self.channels) - 1
        x = levels[f"encoder_{deepest}"]
        for level in reversed(range(deepest)):
            skip = levels[f"encoder_{level}"]
            x = getattr(self, f"up_{level}")(x, target=skip, training=training)
            x = getattr(self, f"join_{level}")([x, skip])
            x = self.run_stack("decoder", level, x, training)
            levels[f"decoder_{level}"] = x
        return x, levels
