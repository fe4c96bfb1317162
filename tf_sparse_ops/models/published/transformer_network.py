"""The U-Net that Point Transformer V3 and LitePT share."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tf_sparse_ops._ops.grids.curves import far_origins, moved
from tf_sparse_ops._ops.grids.grid import (
    GridLike,
    SparseGrid,
    as_grid,
    new_grid,
    sites_of,
    with_features,
)
from tf_sparse_ops._ops.plumbing.checks import checked_int32, checked_share, checked_sizes
from tf_sparse_ops.layers.grids.attention import shuffled_curves
from tf_sparse_ops.models.blocks import LayerList, Norm, submanifold_block
from tf_sparse_ops.models.network import GridNetwork, Levels
from tf_sparse_ops.models.published.transformer_parts import (
    AttentionSettings,
    DecoderStage,
    EncoderStage,
    Level,
)

PerLevel = Sequence[int]


class TransformerNetwork(GridNetwork):
    """A subclass says what each level's blocks do, and then calls `make_layers`."""

    settings: tuple[str, ...] = (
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
    fewest_blocks: int  # On a level.
    # Whether a decoder level's first convolution reads the skip alone, and not the sum.
    convolves_skip: bool

    def __init__(
        self,
        encoder: tuple[PerLevel, PerLevel, PerLevel],
        decoder: tuple[PerLevel, PerLevel, PerLevel],
        *,
        patch_size: int,
        shuffle_orders: bool,
        drop_path: float,
        seed: int | None,
        momentum: float,
        synchronized: bool,
        **kwargs: Any,
    ) -> None:
        """`encoder` and `decoder` are their depths, channels and heads."""
        super().__init__(**kwargs)
        count = max(np.size(encoder[0]), 1)
        self.enc_depths = _per_level(encoder[0], "enc_depths", count, self.fewest_blocks)
        self.enc_channels = _per_level(encoder[1], "enc_channels", count)
        self.enc_heads = _per_level(encoder[2], "enc_heads", count)
        self.dec_depths = _per_level(decoder[0], "dec_depths", count - 1, self.fewest_blocks)
        self.dec_channels = _per_level(decoder[1], "dec_channels", count - 1)
        self.dec_heads = _per_level(decoder[2], "dec_heads", count - 1)
        self.patch_size = checked_int32(patch_size, "patch_size")
        self.shuffle_orders = bool(shuffle_orders)
        self.drop_path = checked_share(drop_path, "drop_path")
        self.seed, self.momentum, self.synchronized = seed, momentum, synchronized
        self.filters = (self.dec_channels or self.enc_channels)[0]
        self.seed_generator = keras.random.SeedGenerator(seed)

    def convolves_on(self, level: int) -> bool:
        raise NotImplementedError

    def attention_on(self, level: int, heads: int) -> AttentionSettings | None:
        raise NotImplementedError

    def depth_of_whole(self) -> int | None:
        """A sample that reaches past 2 to this power is moved to the origin on all levels."""
        return None

    def make_layers(self) -> None:
        norm, shared = Norm(self.momentum, self.synchronized), self.shared_settings()
        self.embedding = submanifold_block(
            self.enc_channels[0], 5, norm, "gelu", name="embedding", **shared
        )
        down = self._levels(self.enc_depths, self.enc_channels, self.enc_heads, 0)
        stages: list[keras.Layer] = [
            EncoderStage(level, norm, index > 0, **shared) for index, level in enumerate(down)
        ]
        self.encoder = LayerList(stages, name="encoder", **shared)
        # Within a level of the decoder, the rates fall from block to block.
        up = self._levels(self.dec_depths, self.dec_channels, self.dec_heads, sum(self.enc_depths))
        up = [level._replace(drop_rates=level.drop_rates[::-1]) for level in up]
        stages = [DecoderStage(level, norm, self.convolves_skip, **shared) for level in up]
        self.decoder = LayerList(stages, name="decoder", **shared)
        # The lists are never called, and their stages build themselves.
        self.encoder.built = self.decoder.built = True

    def _levels(
        self, blocks: PerLevel, channels: PerLevel, heads: PerLevel, earlier_blocks: int
    ) -> list[Level]:
        rates = np.split(np.linspace(0, self.drop_path, sum(blocks)), np.cumsum(blocks, dtype=int))
        levels = []
        for index, (width, count) in enumerate(zip(channels, heads, strict=True)):
            attention = self.attention_on(index, count)
            if attention is not None and blocks[index] > 0 and width % count:
                raise ValueError(
                    f"A level's heads must divide its {width} channels, but are {count}."
                )
            first_block = earlier_blocks + sum(blocks[:index])
            seed = None if self.seed is None else self.seed + 1 + first_block
            drop_rates = rates[index].tolist()
            levels.append(Level(width, self.convolves_on(index), attention, drop_rates, seed))
        return levels

    def encoder_layers(self) -> list[keras.Layer]:
        return [self.embedding, *self.encoder]

    def level_channels(self) -> dict[str, int]:
        return _by_name(self.enc_channels[0], self.enc_channels, self.dec_channels)

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[SparseGrid, Levels]:
        # The symbolic call that builds the layers has no positions to move, and only attention
        # cares where a sample lies.
        attends = any(stage.attends for stage in self.encoder)
        if keras.backend.is_keras_tensor(grid["coords"]) or not attends:
            embedded, encoded, decoded = self._run(grid, training)
            return (decoded or encoded)[0], _by_name(embedded, encoded, decoded)

        # One move serves all levels, so that their curves line up as they do near the origin.
        given = as_grid(grid)
        origins = far_origins(
            sites_of(given), self.depth_of_whole(), 2 ** (len(self.enc_depths) - 1)
        )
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
        curves = [
            shuffled_curves(self.seed_generator) if shuffles and stage.attends else None
            for stage in self.encoder
        ]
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


def _per_level(values: Sequence[int], name: str, count: int, least: int = 1) -> tuple[int, ...]:
    sizes = checked_sizes(values, name, least)
    if not isinstance(sizes, tuple) or len(sizes) != count:
        raise ValueError(f"`{name}` must list {count} values, one a level, but is {values!r}.")
    return sizes
