"""Point Transformer V3 (Wu and others, 2024)."""

from collections.abc import Sequence
from typing import Any

from tf_sparse_ops._ops.grids.curves import checked_depth
from tf_sparse_ops.layers import PatchAttention
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.models.published.transformer_network import TransformerNetwork
from tf_sparse_ops.models.published.transformer_parts import AttentionSettings


@serializable
class PointTransformerV3(TransformerNetwork):
    """A U-Net of attention blocks, from a grid's features `[N, C]` to `[N, dec_channels[0]]`.

    It has no head, so add a `Linear` for logits. It loads Pointcept's weights, with
    `load_state_dict(model, state, "pointcept")`.

    A sample's result at inference does not depend on its batch. A sample that is far from the
    origin, as `PatchAttention` defines it, is first moved to the origin, by whole voxels of the
    coarsest level.

    Called with `return_levels=True`, it also returns a dict of output grids: `embedding`, `enc0`,
    which is the finest, `enc1` and so on, and likewise `dec0`, `dec1` and so on. `encoder_layers()`
    lists the layers on the way down.

    Args:
        enc_depths: The blocks on each level of the encoder, finest first.
        enc_channels: The width of each of those levels.
        enc_heads: The attention heads on each level of the encoder.
        dec_depths: The blocks on each level of the decoder, finest first. The decoder has one level
            fewer than the encoder.
        dec_channels: The width of each of those levels.
        dec_heads: The attention heads on each level of the decoder.
        patch_size: The number of sites in a patch, which attend to each other.
        depth: The number of bits in a position on the finest level. By default, each sample gets
            its own depth from its largest position, which is the original's rule for a batch of
            one.
        shuffle_orders: In training, each level takes the four curves in a random order.
        drop_path: The rate of stochastic depth in the deepest block. The rate rises to this value
            from 0 in the shallowest block.
        seed: The seed of the shuffling and of stochastic depth.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.

    >>> model = tso.models.PointTransformerV3([2, 2], [16, 32], [1, 2], [2], [16], [1])
    >>> model(tso.layers.GridInput(6, 3))["features"].shape
    (None, 16)
    """

    fewest_blocks = 1
    convolves_skip = True  # The published weights were trained that way.

    def __init__(
        self,
        enc_depths: Sequence[int] = (2, 2, 2, 6, 2),
        enc_channels: Sequence[int] = (32, 64, 128, 256, 512),
        enc_heads: Sequence[int] = (2, 4, 8, 16, 32),
        dec_depths: Sequence[int] = (2, 2, 2, 2),
        dec_channels: Sequence[int] = (64, 64, 128, 256),
        dec_heads: Sequence[int] = (4, 4, 8, 16),
        *,
        patch_size: int = 1024,
        depth: int | None = None,
        shuffle_orders: bool = True,
        drop_path: float = 0.3,
        seed: int | None = None,
        momentum: float = 0.99,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            (enc_depths, enc_channels, enc_heads),
            (dec_depths, dec_channels, dec_heads),
            patch_size=patch_size,
            shuffle_orders=shuffle_orders,
            drop_path=drop_path,
            seed=seed,
            momentum=momentum,
            synchronized=synchronized,
            **kwargs,
        )
        self.depth = checked_depth(depth)
        self.make_layers()

    def convolves_on(self, level: int) -> bool:
        return True

    def attention_on(self, level: int, heads: int) -> AttentionSettings:
        depth = None if self.depth is None else max(self.depth - level, 1)
        return AttentionSettings(PatchAttention, heads, self.patch_size, depth)

    def depth_of_whole(self) -> int | None:
        return self.depth
