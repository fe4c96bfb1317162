"""MinkUNet (Choy, Gwak and Savarese, 2019), as SPVNAS has it (Tang and others, 2020)."""

from typing import Any

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.models.network import GridNetwork, Levels
from tf_sparse_ops.models.published.mink_parts import MinkNetwork


@serializable
class MinkUNet(MinkNetwork, GridNetwork):
    """A residual U-Net of five levels, from a grid's features `[N, C]` to logits `[N, classes]`.

    `load_state_dict(model, state, "torchsparse")` loads the weights of SPVNAS's `MinkUNet`.

    Called with `return_levels=True`, it also returns a dict of each part's output grid: `stem`,
    `stage1` to `stage4` on the way down, and `up1` to `up4`. `encoder_layers()` lists the layers
    from `stem` to `stage4`.

    Args:
        classes: The number of classes, each of which gets a logit.
        width: Multiplies every number of channels. The original calls it `cr`.
        momentum: The momentum of batch norm's moving statistics.
        synchronized: Take batch norm's statistics over all replicas together.

    >>> tso.models.MinkUNet(19, width=0.25)(tso.layers.GridInput(4, 3))["features"].shape
    (None, 19)
    """

    settings = ("classes", "width", "momentum", "synchronized")

    def __init__(
        self,
        classes: int,
        *,
        width: float = 1.0,
        momentum: float = 0.9,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(classes, width, momentum, synchronized, **kwargs)
        self.filters = self.classes

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[SparseGrid, Levels]:
        x0 = self.stem(grid, training=training)
        x1 = self.stage1(x0, training=training)
        x2 = self.stage2(x1, training=training)
        x3 = self.stage3(x2, training=training)
        x4 = self.stage4(x3, training=training)
        y1 = self.up1(x4, x3, training=training)
        y2 = self.up2(y1, x2, training=training)
        y3 = self.up3(y2, x1, training=training)
        y4 = self.up4(y3, x0, training=training)
        return self.classifier(y4), self.named_levels(x0, x1, x2, x3, x4, y1, y2, y3, y4)
