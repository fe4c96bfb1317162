"""The parts of Point Transformer V3."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.curves import CURVES
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops.layers.base import GridShapes, dropout_layer, grid_spec
from tf_sparse_ops.models.blocks import Composite, Norm, Stack, linear_block

_MLP_RATIO = 4
_LAYER_NORM_EPSILON = 1e-5


class Level(NamedTuple):
    """The sizes of the blocks on one level of the encoder or the decoder."""

    channels: int
    heads: int
    patch_size: int
    depth: int | None  # Of the curves.
    drop_rates: Sequence[float]  # One for each block.


def _layer_norm(shared: dict[str, Any]) -> layers.Pointwise:
    norm = keras.layers.LayerNormalization(epsilon=_LAYER_NORM_EPSILON, **shared)
    return layers.Pointwise(norm, **shared)


class Block(Composite):
    """Three residual branches: a convolution that encodes position, attention, and an MLP."""

    def __init__(self, level: Level, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = width = level.channels
        shared = self.shared_settings()
        self.position_conv = layers.SubmanifoldConv(width, 3, **shared)
        self.position_linear = layers.Linear(width, **shared)
        self.position_norm = _layer_norm(shared)
        self.attention_norm = _layer_norm(shared)
        curve = CURVES[index % len(CURVES)]
        self.attention = layers.PatchAttention(
            level.heads, level.patch_size, curve=curve, depth=level.depth, **shared
        )
        self.mlp_norm = _layer_norm(shared)
        self.expand = layers.Linear(_MLP_RATIO * width, activation="gelu", **shared)
        self.contract = layers.Linear(width, **shared)
        # The original's stochastic depth drops a branch for single sites, not for whole samples.
        drop = dropout_layer(level.drop_rates[index], noise_shape=(None, 1), **shared)
        self.drop_path = layers.Pointwise(drop, **shared)
        self.add = layers.Add(**shared)

    def call(
        self,
        grid: GridLike,
        convolved: GridLike | None = None,
        curve_index: Any = None,
        training: bool | None = None,
    ) -> SparseGrid:
        """`convolved` is what the convolution reads, if that is not `grid`."""
        position = self.position_conv(grid if convolved is None else convolved)
        x = self.add([grid, self.position_norm(self.position_linear(position))])
        attended = self.attention(self.attention_norm(x), curve_index=curve_index)
        x = self.add([x, self.drop_path(attended, training=training)])
        mixed = self.contract(self.expand(self.mlp_norm(x)))
        return self.add([x, self.drop_path(mixed, training=training)])


class Blocks(Stack):
    """A level's blocks, which take the four curves in turn."""

    def __init__(self, level: Level, **kwargs: Any) -> None:
        super().__init__(
            [Block(level, i, **kwargs) for i in range(len(level.drop_rates))], **kwargs
        )

    def call(  # type: ignore[override]
        self, grid: Any, convolved: Any = None, curves: Any = None, training: bool | None = None
    ) -> SparseGrid:
        """`convolved` is for the first block alone. `curves` reorders the curves, by index."""
        for index, block in enumerate(self):
            curve_index = None if curves is None else curves[index % len(CURVES)]
            grid = block(grid, convolved=convolved, curve_index=curve_index, training=training)
            convolved = None
        return grid


class Pooling(Composite):
    """Widens the features, and keeps the largest in each cube of eight cells."""

    def __init__(self, filters: int, norm: Norm, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, shared = filters, self.shared_settings()
        self.linear = layers.Linear(filters, **shared)
        self.pool = layers.MaxPool(2, padding="same", **shared)
        self.norm = layers.BatchNormalization(activation="gelu", **norm._asdict(), **shared)

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        return self.norm(self.pool(self.linear(grid)), training=training)


class EncoderStage(Composite):
    """Pooling, except on the finest level, and then blocks."""

    def __init__(self, level: Level, norm: Norm, pools: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, shared = level.channels, self.shared_settings()
        self.down = Pooling(level.channels, norm, **shared) if pools else None
        self.blocks = Blocks(level, **shared)

    def call(self, grid: Any, curves: Any = None, training: bool | None = None) -> SparseGrid:
        if self.down is not None:
            grid = self.down(grid, training=training)
        return self.blocks(grid, curves=curves, training=training)


class DecoderStage(Composite):
    """Adds to each site of `skip` the coarse site that holds it, and then runs blocks."""

    def __init__(self, level: Level, norm: Norm, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, shared = level.channels, self.shared_settings()
        self.project_coarse = linear_block(level.channels, norm, "gelu", **shared)
        self.project_skip = linear_block(level.channels, norm, "gelu", **shared)
        self.unpool = layers.Unpool(2, padding="same", **shared)
        self.add = layers.Add(**shared)
        self.blocks = Blocks(level, **shared)

    def build(self, grid_shape: GridShapes, skip_shape: GridShapes) -> None:  # type: ignore[override]
        self.call(
            grid_spec(grid_shape, self.compute_dtype), grid_spec(skip_shape, self.compute_dtype)
        )

    def call(
        self, grid: GridLike, skip: GridLike, curves: Any = None, training: bool | None = None
    ) -> SparseGrid:
        skip = self.project_skip(skip, training=training)
        parents = self.unpool(self.project_coarse(grid, training=training), target=skip)
        # In the original, the first convolution still sees the features from before the sum. The
        # published weights were trained that way.
        return self.blocks(
            self.add([skip, parents]), convolved=skip, curves=curves, training=training
        )
