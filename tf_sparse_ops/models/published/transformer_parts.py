"""The parts of Point Transformer V3 and LitePT."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.curves import CURVES
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops.layers.base import GridLayer, GridShapes, dropout_layer, grid_spec
from tf_sparse_ops.models.blocks import Composite, Norm, Stack, linear_block

_MLP_RATIO = 4
_LAYER_NORM_EPSILON = 1e-5


class AttentionSettings(NamedTuple):
    kind: type[layers.PatchAttention]
    heads: int
    patch_size: int
    depth: int | None  # Of the curves.
    rotary_base: float | None = None


class Level(NamedTuple):
    """The blocks on one level of the encoder or the decoder."""

    channels: int
    convolves: bool
    attention: AttentionSettings | None
    drop_rates: Sequence[float]  # One for each block.
    first_seed: int | None  # Each block's stochastic depth takes the next.


class BlockNorm(GridLayer):
    """Holds a layer norm as `layer`, since stored models have its weights under that name."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.layer = layers.LayerNormalization(_LAYER_NORM_EPSILON, **self.shared_settings())

    def build(self, input_shape: GridShapes) -> None:
        self.layer.build(input_shape)

    def call(self, grid: GridLike) -> SparseGrid:
        return self.layer(grid)


class Block(Composite):
    """Up to three residual branches: a convolution that encodes position, attention, and an MLP.

    The MLP comes with the attention. In place of a convolution there is a plain layer norm.
    """

    def __init__(self, level: Level, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = width = level.channels
        self.convolves, self.attends = level.convolves, level.attention is not None
        shared = self.shared_settings()
        if level.convolves:
            self.position_conv = layers.SubmanifoldConv(width, 3, **shared)
            self.position_linear = layers.Linear(width, **shared)
            self.position_norm = BlockNorm(**shared)
        else:
            self.input_norm = BlockNorm(**shared)
        if level.attention is not None:
            kind, heads, patch_size, depth, base = level.attention
            curve = CURVES[index % len(CURVES)]
            self.attention_norm = BlockNorm(**shared)
            self.attention = kind(
                heads, patch_size, rotary_base=base, curve=curve, depth=depth, **shared
            )
            self.mlp_norm = BlockNorm(**shared)
            self.expand = layers.Linear(_MLP_RATIO * width, activation="gelu", **shared)
            self.contract = layers.Linear(width, **shared)
            # The originals' stochastic depth drops a branch for single sites, not whole samples.
            seed = None if level.first_seed is None else level.first_seed + index
            drop = dropout_layer(
                level.drop_rates[index], noise_shape=(None, 1), seed=seed, **shared
            )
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
        if self.convolves:
            position = self.position_conv(grid if convolved is None else convolved)
            x = self.add([grid, self.position_norm(self.position_linear(position))])
        else:
            x = self.input_norm(grid)
        if not self.attends:
            return x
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
        self.attends = level.attention is not None
        self.down = Pooling(level.channels, norm, **shared) if pools else None
        self.blocks = Blocks(level, **shared)

    def call(self, grid: Any, curves: Any = None, training: bool | None = None) -> SparseGrid:
        if self.down is not None:
            grid = self.down(grid, training=training)
        return self.blocks(grid, curves=curves, training=training)


class DecoderStage(Composite):
    """Adds to each site of `skip` the coarse site that holds it, and then runs blocks.

    With `convolves_skip`, the first convolution still sees the features from before that sum.
    """

    def __init__(self, level: Level, norm: Norm, convolves_skip: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convolves_skip = convolves_skip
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
        total, convolved = self.add([skip, parents]), skip if self.convolves_skip else None
        return self.blocks(total, convolved=convolved, curves=curves, training=training)
