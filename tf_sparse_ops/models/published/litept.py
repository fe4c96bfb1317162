"""LitePT (Yue and others, 2025)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tf_sparse_ops._ops.grids.curves import checked_depth
from tf_sparse_ops._ops.grids.rotary import checked_rotary_base
from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops.layers import PatchAttention
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.models.published.transformer_network import TransformerNetwork
from tf_sparse_ops.models.published.transformer_parts import AttentionSettings


class LiteAttention(PatchAttention):
    """The original's curves hold one cell more than the sample: 31 takes six bits, and not five."""

    spare_cells = 1


@serializable
class LitePT(TransformerNetwork):
    """A light point transformer, from a grid's features `[N, C]` to `[N, dec_channels[0]]`.

    It is a U-Net like `PointTransformerV3`. But its fine levels only convolve, its coarse levels
    only attend, with a rotary encoding, and by default its decoder has no blocks. The defaults are
    the published size S, and [Porting](porting.md#litept) lists the others.

    It has no head, so add a `Linear` for logits. It loads the original's weights, with
    `load_state_dict(model, state, "pointcept")`. It treats batches and map coordinates as
    `PointTransformerV3` does, and has the same `return_levels=True` and `encoder_layers()`.

    Args:
        enc_depths: The blocks on each level of the encoder, finest first. A level may have none.
        enc_channels: The width of each of those levels.
        enc_heads: The attention heads on each level of the encoder. On a level that attends, a
            head's channels must be a multiple of 6, or of twice the number of axes.
        dec_depths: The blocks on each level of the decoder, finest first. The decoder has one level
            fewer than the encoder.
        dec_channels: The width of each of those levels.
        dec_heads: The attention heads on each level of the decoder.
        conv_levels: How many of the finest levels convolve, in both the encoder and the decoder.
            The other levels attend.
        patch_size: The number of sites in a patch, which attend to each other.
        rotary_base: The base of the rotary encoding, which `PatchAttention` describes.
        depth: A list with the number of bits in a position on each level. With `None`, for one
            level or for all, each sample gets the depth that the original gives it in a batch of
            one.
        shuffle_orders: In training, each level takes the four curves in a random order.
        drop_path: The rate of stochastic depth in the deepest block. The rate rises to this value
            from 0 in the shallowest block. Convolutions are never dropped.
        seed: The seed of the shuffling and of stochastic depth.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.

    >>> model = tso.models.LitePT([1, 2], [18, 36], [1, 2], [0], [24], [1], conv_levels=1)
    >>> model(tso.layers.GridInput(4, 3))["features"].shape
    (None, 24)
    """

    settings = (*TransformerNetwork.settings, "conv_levels", "rotary_base")
    fewest_blocks = 0
    convolves_skip = False

    def __init__(
        self,
        enc_depths: Sequence[int] = (2, 2, 2, 6, 2),
        enc_channels: Sequence[int] = (36, 72, 144, 252, 504),
        enc_heads: Sequence[int] = (2, 4, 8, 14, 28),
        dec_depths: Sequence[int] = (0, 0, 0, 0),
        dec_channels: Sequence[int] = (72, 72, 144, 252),
        dec_heads: Sequence[int] = (4, 4, 8, 14),
        *,
        conv_levels: int = 3,
        patch_size: int = 1024,
        rotary_base: float = 100.0,
        depth: Sequence[int | None] | None = None,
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
        count = len(self.enc_depths)
        self.conv_levels = checked_int(conv_levels, "conv_levels", 0)
        if self.conv_levels > count:
            raise ValueError(
                f"`conv_levels` must be at most the {count} levels, but is {conv_levels}."
            )
        self.rotary_base = checked_rotary_base(rotary_base)
        if depth is not None and np.shape(np.array(depth, object)) != (count,):
            raise ValueError(
                f"`depth` must be None or list {count} values, one a level, but is {depth!r}."
            )
        self.depth = None if depth is None else tuple(map(checked_depth, depth))
        self.make_layers()

    def convolves_on(self, level: int) -> bool:
        return level < self.conv_levels

    def attention_on(self, level: int, heads: int) -> AttentionSettings | None:
        if self.convolves_on(level):
            return None
        depth = None if self.depth is None else self.depth[level]
        return AttentionSettings(LiteAttention, heads, self.patch_size, depth, self.rotary_base)
