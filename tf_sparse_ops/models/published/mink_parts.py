"""The encoder and the decoder that MinkUNet and SPVCNN share."""

import math
from typing import Any, NamedTuple

import keras

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops.layers.base import GridShapes, grid_spec
from tf_sparse_ops.models.blocks import (
    Composite,
    Norm,
    ResidualBlock,
    Stack,
    resampling_block,
    submanifold_block,
)
from tf_sparse_ops.models.network import Levels, Network


class Widths(NamedTuple):
    """The channels that each part puts out. The defaults are the published ones."""

    stem: int = 32
    stage1: int = 32
    stage2: int = 64
    stage3: int = 128
    stage4: int = 256
    up1: int = 256
    up2: int = 128
    up3: int = 96
    up4: int = 96


class DownStage(Composite):
    """Halves the resolution, and then runs two residual blocks."""

    def __init__(self, inputs: int, filters: int, norm: Norm, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, shared = filters, self.shared_settings()
        self.down = resampling_block(layers.SparseConv, inputs, norm, **shared)
        self.first = ResidualBlock(filters, 3, norm, **shared)
        self.second = ResidualBlock(filters, 3, norm, **shared)

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        grid = self.down(grid, training=training)
        return self.second(self.first(grid, training=training), training=training)


class UpStage(Composite):
    """Returns to the sites of `skip`, joins its features, and then runs two residual blocks."""

    def __init__(self, filters: int, norm: Norm, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, shared = filters, self.shared_settings()
        self.up = resampling_block(layers.SparseConvTranspose, filters, norm, **shared)
        self.join = layers.Concat(**shared)
        self.first = ResidualBlock(filters, 3, norm, **shared)
        self.second = ResidualBlock(filters, 3, norm, **shared)

    def build(self, grid_shape: GridShapes, skip_shape: GridShapes) -> None:  # type: ignore[override]
        self.call(
            grid_spec(grid_shape, self.compute_dtype), grid_spec(skip_shape, self.compute_dtype)
        )

    def call(self, grid: GridLike, skip: GridLike, training: bool | None = None) -> SparseGrid:
        grid = self.join([self.up(grid, target=skip, training=training), skip])
        return self.second(self.first(grid, training=training), training=training)


class MinkNetwork(Network):
    """Has the parts, under the names of the paper's code. A subclass connects them."""

    def __init__(
        self, classes: int, width: float, momentum: float, synchronized: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not 1 / 32 <= width < math.inf:
            raise ValueError(
                f"`width` must be at least 1/32, for one channel in the stem, but is {width!r}."
            )
        self.classes, self.width = checked_int(classes, "classes"), float(width)
        self.momentum, self.synchronized = momentum, synchronized
        self._norm = norm = Norm(momentum, synchronized, epsilon=1e-5)
        self._widths = widths = Widths(*(int(width * channels) for channels in Widths()))

        shared = self.shared_settings()
        stem = [submanifold_block(widths.stem, 3, norm, **shared) for _ in range(2)]
        self.stem = Stack(stem, name="stem", **shared)
        self.stage1 = DownStage(widths.stem, widths.stage1, norm, name="stage1", **shared)
        self.stage2 = DownStage(widths.stage1, widths.stage2, norm, name="stage2", **shared)
        self.stage3 = DownStage(widths.stage2, widths.stage3, norm, name="stage3", **shared)
        self.stage4 = DownStage(widths.stage3, widths.stage4, norm, name="stage4", **shared)
        self.up1 = UpStage(widths.up1, norm, name="up1", **shared)
        self.up2 = UpStage(widths.up2, norm, name="up2", **shared)
        self.up3 = UpStage(widths.up3, norm, name="up3", **shared)
        self.up4 = UpStage(widths.up4, norm, name="up4", **shared)
        self.classifier = layers.Linear(self.classes, name="classifier", **shared)

    def encoder_layers(self) -> list[keras.Layer]:
        return [self.stem, self.stage1, self.stage2, self.stage3, self.stage4]

    def level_channels(self) -> dict[str, int]:
        return self._widths._asdict()

    def named_levels(self, *outputs: SparseGrid) -> Levels:
        """Takes the output of every part but the classifier, in order."""
        return dict(zip(Widths._fields, outputs, strict=True))
