"""The units that networks are stacked from."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops.layers.base import GridLayer, GridShapes, grid_shapes, grid_spec, known_channels
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid, with_features
from tf_sparse_ops.ops.plumbing.checks import Sizes, checked_sizes


class Norm(NamedTuple):
    """Batch norm's settings."""

    momentum: float
    synchronized: bool


class Composite(GridLayer):
    """A layer that is only other layers, and ends with `filters` channels."""

    filters: int

    def build(self, input_shape: GridShapes) -> None:
        self.call(grid_spec(input_shape, self.compute_dtype))

    def output_channels(self, channels: int | None) -> int:
        return self.filters


class Network(Composite, keras.Model):
    """A model on a grid, whose constructor makes its layers."""

    def build(self, input_shape: GridShapes) -> None:
        super().build(input_shape)
        self._input_shapes = grid_shapes(input_shape["features"][-1], input_shape["coords"][-1])

    def _signature(self) -> dict[str, tf.TensorSpec]:
        spec = grid_spec(self._input_shapes, self.variable_dtype)
        return {key: tf.TensorSpec(part.shape, part.dtype, key) for key, part in spec.items()}

    # Left to itself, Keras would take all three inputs for floats, and freeze their row count.
    def export(self, *args: Any, **kwargs: Any) -> None:
        if self.built and kwargs.get("input_signature") is None and len(args) < 4:
            kwargs["input_signature"] = [self._signature()]
        super().export(*args, **kwargs)

    @property
    def _default_save_signature(self) -> Any:
        return tf.function(lambda grid: self(grid), [self._signature()]) if self.built else None

    def get_config(self) -> dict[str, Any]:
        frozen = [layer.name for layer in self.layers if not layer.trainable]
        return {**keras.Layer.get_config(self), **self.arguments(), "frozen_layers": frozen}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Network":
        settings = dict(config)
        frozen = settings.pop("frozen_layers")
        network = cls(**settings)
        for layer in network.layers:
            layer.trainable = layer.name not in frozen
        return network


class Stages(Network):
    """A network with a stack of blocks on each of several levels."""

    def __init__(
        self,
        channels: Sequence[int],
        blocks: Sizes,
        momentum: float,
        synchronized: bool,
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
        self._norm = Norm(momentum, synchronized)

    def keep(self, name: str, kind: Any, *arguments: Any) -> None:
        """Checkpoints and `.keras` files find weights by attribute. The former overlook lists."""
        shared = {"dtype": self.dtype_policy, "trainable": self.trainable}
        setattr(self, name, kind(*arguments, name=name, **shared))

    def keep_stack(self, name: str, level: int, kind: Any, *arguments: Any) -> None:
        for i in range(self._counts[level]):
            self.keep(f"{name}_{level}_{i}", kind, *arguments)

    def run_stack(self, name: str, level: int, grid: Any, training: bool | None) -> SparseGrid:
        for i in range(self._counts[level]):
            grid = getattr(self, f"{name}_{level}_{i}")(grid, training=training)
        return grid


class ConvBlock(Composite):
    """A convolution without bias, then batch norm and an activation."""

    def __init__(self, conv: Any, norm: Norm, activation: str | None, **kwargs: Any) -> None:
        """`conv(**settings)` makes the convolution."""
        super().__init__(**kwargs)
        shared = {"dtype": self.dtype_policy, "trainable": self.trainable}
        self.conv = conv(use_bias=False, **shared)
        self.norm = layers.BatchNormalization(
            activation=activation, fused=True, **norm._asdict(), **shared
        )
        self.filters = self.conv.filters

    def call(
        self, grid: GridLike, target: GridLike | None = None, training: bool | None = None
    ) -> SparseGrid:
        output = self.conv(grid) if target is None else self.conv(grid, target=target)
        return self.norm(output, training=training)


def submanifold_block(
    filters: int, size: Sizes, norm: Norm, activation: str | None = "relu", **kwargs: Any
) -> ConvBlock:
    return ConvBlock(partial(layers.SubmanifoldConv, filters, size), norm, activation, **kwargs)


def resampling_block(kind: Any, filters: int, norm: Norm, **kwargs: Any) -> ConvBlock:
    """Halves or doubles the resolution. `"same"` keeps the last cell of an odd extent."""
    return ConvBlock(partial(kind, filters, 2, 2, "same"), norm, "relu", **kwargs)


class ResidualBlock(Composite):
    """ResNet's basic block: two submanifold convolutions around a shortcut."""

    def __init__(self, filters: int, size: Sizes, norm: Norm, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self._norm = norm
        self.first = self._block(size, "relu")
        self.second = self._block(size, None)
        self.shortcut: ConvBlock | None = None
        self.add = layers.Add(dtype=self.dtype_policy)

    def _block(self, size: Sizes, activation: str | None) -> ConvBlock:
        shared = {"dtype": self.dtype_policy, "trainable": self.trainable}
        return submanifold_block(self.filters, size, self._norm, activation, **shared)

    def build(self, input_shape: GridShapes) -> None:
        if known_channels(input_shape, self) != self.filters:
            self.shortcut = self._block(1, None)
        super().build(input_shape)

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        path = self.second(self.first(grid, training=training), training=training)
        shortcut = grid if self.shortcut is None else self.shortcut(grid, training=training)
        total = self.add([path, shortcut])
        return with_features(total, keras.ops.relu(total["features"]))
