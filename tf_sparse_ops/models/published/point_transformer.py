"""Point Transformer V3 (Wu and others, 2024)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tf_sparse_ops._ops.grids.curves import checked_depth, far_origins, moved
from tf_sparse_ops._ops.grids.grid import (
    GridLike,
    SparseGrid,
    as_grid,
    new_grid,
    sites_of,
    with_features,
)
from tf_sparse_ops._ops.plumbing.checks import checked_int32, checked_share, checked_sizes
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.layers.grids.attention import shuffled_curves
from tf_sparse_ops.models.blocks import LayerList, Norm, submanifold_block
from tf_sparse_ops.models.network import GridNetwork, Levels
from tf_sparse_ops.models.published.transformer_parts import DecoderStage, EncoderStage, Level


@serializable
class PointTransformerV3(GridNetwork):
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
        seed: The seed of the Keras seed generator that shuffles the curves.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.

    >>> model = tso.models.PointTransformerV3([2, 2], [16, 32], [1, 2], [2], [16], [1])
    >>> model(tso.layers.GridInput(6, 3))["features"].shape
    (None, 16)
    """

    settings = (
        "enc_depths",
        "enc_channels",
        "enc_heads",
        "dec_depths",
        "dec_channels",
        "dec_heads",
        "patch_size",
        "depth",
        "shuffle_orders",
        "drop_path",
        "seed",
        "momentum",
        "synchronized",
    )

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
        super().__init__(**kwargs)
        count = max(np.size(enc_depths), 1)
        self.enc_depths = _per_level(enc_depths, "enc_depths", count)
        self.enc_channels = _per_level(enc_channels, "enc_channels", count)
        self.enc_heads = _per_level(enc_heads, "enc_heads", count)
        self.dec_depths = _per_level(dec_depths, "dec_depths", count - 1)
        self.dec_channels = _per_level(dec_channels, "dec_channels", count - 1)
        self.dec_heads = _per_level(dec_heads, "dec_heads", count - 1)
        self.patch_size, self.depth = checked_int32(patch_size, "patch_size"), checked_depth(depth)
        self.shuffle_orders, self.drop_path = (
            bool(shuffle_orders),
            checked_share(drop_path, "drop_path"),
        )
        self.seed, self.momentum, self.synchronized = seed, momentum, synchronized
        self.filters = (self.dec_channels or self.enc_channels)[0]
        self.seed_generator = keras.random.SeedGenerator(seed)

        norm, shared = Norm(momentum, synchronized), self.shared_settings()
        self.embedding = submanifold_block(
            self.enc_channels[0], 5, norm, "gelu", name="embedding", **shared
        )
        down = self._levels(self.enc_depths, self.enc_channels, self.enc_heads)
        stages = [
            EncoderStage(level, norm, index > 0, **shared) for index, level in enumerate(down)
        ]
        self.encoder = LayerList(stages, name="encoder", **shared)
        # Within a level of the decoder, the rates fall from block to block.
        up = self._levels(self.dec_depths, self.dec_channels, self.dec_heads)
        up = [level._replace(drop_rates=level.drop_rates[::-1]) for level in up]
        self.decoder = LayerList(
            [DecoderStage(level, norm, **shared) for level in up], name="decoder", **shared
        )
        # The lists are never called, and their stages build themselves.
        self.encoder.built = self.decoder.built = True

    def _levels(
        self, blocks: Sequence[int], channels: Sequence[int], heads: Sequence[int]
    ) -> list[Level]:
        rates = np.split(np.linspace(0, self.drop_path, sum(blocks)), np.cumsum(blocks, dtype=int))
        levels = []
        for index, (width, count) in enumerate(zip(channels, heads, strict=True)):
            if width % count:
                raise ValueError(
                    f"A level's heads must divide its {width} channels, but are {count}."
                )
            depth = None if self.depth is None else max(self.depth - index, 1)
            levels.append(Level(width, count, self.patch_size, depth, rates[index].tolist()))
        return levels

    def encoder_layers(self) -> list[keras.Layer]:
        return [self.embedding, *self.encoder]

    def level_channels(self) -> dict[str, int]:
        return _by_name(self.enc_channels[0], self.enc_channels, self.dec_channels)

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[SparseGrid, Levels]:
        # The symbolic call that builds the layers has no positions to move.
        if keras.backend.is_keras_tensor(grid["coords"]):
            embedded, encoded, decoded = self._run(grid, training)
            return (decoded or encoded)[0], _by_name(embedded, encoded, decoded)

        # One move serves all levels, so that their curves line up as they do near the origin.
        given = as_grid(grid)
        origins = far_origins(sites_of(given), self.depth, 2 ** (len(self.enc_depths) - 1))
        near = new_grid(given["features"], *moved(sites_of(given), -origins))
        embedded, encoded, decoded = self._run(near, training)
        homes = [given] + [
            new_grid(x["features"], *moved(sites_of(x), origins / 2**level))
            for level, x in enumerate(encoded[1:], 1)
        ]
        [embedded], encoded, decoded = (
            [with_features(home, x["features"]) for home, x in zip(homes, grids, strict=False)]
            for grids in ([embedded], encoded, decoded)
        )
        return (decoded or encoded)[0], _by_name(embedded, encoded, decoded)

    def _run(
        self, grid: GridLike, training: bool | None
    ) -> tuple[SparseGrid, list[SparseGrid], list[SparseGrid]]:
        """The embedding's output, and the encoder's and the decoder's on each level."""
        # A level's encoder and decoder take the curves in the same order.
        shuffles = training and self.shuffle_orders
        curves = [shuffled_curves(self.seed_generator) if shuffles else None for _ in self.encoder]
        x = embedded = self.embedding(grid, training=training)
        encoded: list[SparseGrid] = []
        for stage, order in zip(self.encoder, curves, strict=True):
            x = stage(x, curves=order, training=training)
            encoded.append(x)
        decoded: list[SparseGrid] = []
        for stage, skip, order in reversed(list(zip(self.decoder, encoded, curves, strict=False))):
            x = stage(x, skip, curves=order, training=training)
            decoded.insert(0, x)
        return embedded, encoded, decoded


def _by_name(embedded: Any, encoded: Sequence[Any], decoded: Sequence[Any]) -> dict[str, Any]:
    named = {"embedding": embedded}
    named |= {f"enc{level}": value for level, value in enumerate(encoded)}
    return named | {f"dec{level}": value for level, value in enumerate(decoded)}


def _per_level(values: Sequence[int], name: str, count: int) -> tuple[int, ...]:
    sizes = checked_sizes(values, name)
    if not isinstance(sizes, tuple) or len(sizes) != count:
        raise ValueError(f"`{name}` must list {count} values, one a level, but is {values!r}.")
    return sizes
