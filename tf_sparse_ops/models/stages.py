"""The base of the networks whose levels and blocks the user counts."""

from collections.abc import Sequence
from typing import Any

import keras

from tf_sparse_ops._ops.grids.grid import SparseGrid
from tf_sparse_ops._ops.plumbing.checks import Sizes, checked_sizes
from tf_sparse_ops.layers import BatchNormalization
from tf_sparse_ops.layers.nesting import all_layers
from tf_sparse_ops.models.blocks import Norm
from tf_sparse_ops.models.network import GridNetwork, Levels


class Stages(GridNetwork):
    """A network on a grid, with a stack of blocks on each of several levels."""

    encoder_prefixes: tuple[str, ...]  # How the names of its layers on the way down begin.

    def __init__(
        self,
        channels: Sequence[int],
        blocks: Sizes,
        momentum: float,
        synchronized: bool,
        *,
        epsilon: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.channels = checked_sizes(channels, "channels")
        if not isinstance(self.channels, tuple) or not self.channels:
            raise ValueError(f"`channels` must list a width for each level, but is {channels!r}.")
        self.blocks = checked_sizes(blocks, "blocks")
        counts = (self.blocks,) * len(channels) if isinstance(self.blocks, int) else self.blocks
        if len(counts) != len(channels):
            raise ValueError(
                f"`blocks` must be an int or fit the {len(channels)} levels, but is {blocks}."
            )
        self._counts = counts
        self.momentum, self.synchronized = momentum, synchronized
        self._norm = Norm(momentum, synchronized, epsilon)

    def arguments(self) -> dict[str, Any]:
        # The norms are asked, since `load_state_dict` may have set theirs.
        epsilons = {
            layer.epsilon if layer.is_epsilon_stated else None
            for layer in all_layers(self)
            if isinstance(layer, BatchNormalization)
        }
        shared = epsilons.pop() if len(epsilons) == 1 else self._norm.epsilon
        return {**super().arguments(), "epsilon": shared}

    def keep(self, name: str, kind: Any, *arguments: Any) -> None:
        """Makes a layer, and keeps it in an attribute of its own name.

        Saved files find weights by these attributes, so the names cannot change. A list would be
        tidier, but `tf.train.Checkpoint` does not find the layers in one.
        """
        setattr(self, name, kind(*arguments, name=name, **self.shared_settings()))

    def keep_stack(self, name: str, level: int, kind: Any, *arguments: Any) -> None:
        for i in range(self._counts[level]):
            self.keep(f"{name}_{level}_{i}", kind, *arguments)

    def run_stack(self, name: str, level: int, grid: Any, training: bool | None) -> SparseGrid:
        for i in range(self._counts[level]):
            grid = getattr(self, f"{name}_{level}_{i}")(grid, training=training)
        return grid

    def run_encoder(self, name: str, grid: Any, training: bool | None) -> Levels:
        """Goes down through the stacks called `name`, and returns each one's output."""
        levels = {}
        for level in range(len(self.channels)):
            if level > 0:
                grid = getattr(self, f"down_{level}")(grid, training=training)
            grid = self.run_stack(name, level, grid, training)
            levels[f"{name}_{level}"] = grid
        return levels

    def encoder_layers(self) -> list[keras.Layer]:
        return [layer for layer in self.layers if layer.name.startswith(self.encoder_prefixes)]

    def level_channels(self) -> dict[str, int]:
        return {f"level_{level}": width for level, width in enumerate(self.channels)}
