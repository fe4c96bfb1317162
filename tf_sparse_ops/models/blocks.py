"""The units that networks are stacked from."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_sparse_ops import layers
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, with_features
from tf_sparse_ops._ops.plumbing.checks import Sizes
from tf_sparse_ops.layers.base import GridLayer, GridShapes, SparseLayer, grid_spec, known_channels
from tf_sparse_ops.layers.nesting import parts_of


class Norm(NamedTuple):
    """Batch norm's settings."""

    momentum: float
    synchronized: bool
    epsilon: float | None = None


class Composite(GridLayer):
    """A layer that is only other layers, and ends with `filters` channels."""

    filters: int

    def build(self, input_shape: GridShapes) -> None:
        # A symbolic call builds every layer inside.
        self.call(grid_spec(input_shape, self.compute_dtype))

    def output_channels(self, channels: int | None) -> int:
        return self.filters


class LayerList(SparseLayer):
    """Holds layers, and can be iterated and indexed.

    `tf.train.Checkpoint` would not find them in a plain list. It does find attributes.
    """

    def __init__(self, parts: Iterable[keras.Layer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for index, part in enumerate(parts):
            setattr(self, str(index), part)

    def __iter__(self) -> Iterator[Any]:
        return iter(parts_of(self).values())

    def __getitem__(self, index: int) -> Any:
        return list(self)[index]


class Stack(LayerList, GridLayer):
    """Layers that a grid passes through in order."""

    def build(self, input_shape: GridShapes) -> None:
        self.call(grid_spec(input_shape, self.compute_dtype))

    def output_channels(self, channels: int | None) -> int | None:
        for part in self:
            channels = part.output_channels(channels)
        return channels

    def call(self, grid: Any, training: bool | None = None) -> SparseGrid:
        for part in self:
            grid = part(grid, training=training)
        return grid


class ConvBlock(Composite):
    """A convolution, by default without bias, then batch norm and an activation."""

    def __init__(
        self, conv: Any, norm: Norm, activation: str | None, use_bias: bool = False, **kwargs: Any
    ) -> None:
        """`conv` makes the convolution from the rest of its arguments, as a `partial` does."""
        super().__init__(**kwargs)
        shared = self.shared_settings()
        self.conv = conv(use_bias=use_bias, **shared)
        self.norm = layers.BatchNormalization(activation=activation, **norm._asdict(), **shared)
        self.filters = self.conv.filters

    def call(
        self, grid: GridLike, target: GridLike | None = None, training: bool | None = None
    ) -> SparseGrid:
        arguments = {} if target is None else {"target": target}
        if training or not self.can_fuse(grid["features"]):
            return self.norm(self.conv(grid, **arguments), training=training)
        output = self.conv.convolve(grid, norm=self.norm.op_settings(), **arguments)
        return with_features(output, self.norm.activate(output["features"]))

    def can_fuse(self, features: Any) -> bool:
        """Whether to run both layers as one op, which is quicker and gives the same bits."""
        # That op never makes the convolution's own output, which an eager call may be there to see.
        if not tf.is_symbolic_tensor(features):
            return False
        # With half types it would skip a rounding between the two layers.
        dtypes = {features.dtype.name, self.conv.compute_dtype, self.norm.compute_dtype}
        is_full_precision = dtypes in ({"float32"}, {"float64"})
        return is_full_precision and self.conv.activation is keras.activations.linear


def submanifold_block(
    filters: int, size: Sizes, norm: Norm, activation: str | None = "relu", **kwargs: Any
) -> ConvBlock:
    return ConvBlock(partial(layers.SubmanifoldConv, filters, size), norm, activation, **kwargs)


def linear_block(filters: int, norm: Norm, activation: str, **kwargs: Any) -> ConvBlock:
    """As PyTorch's `Linear`, with its bias, followed by batch norm."""
    return ConvBlock(partial(layers.Linear, filters), norm, activation, use_bias=True, **kwargs)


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
        return submanifold_block(
            self.filters, size, self._norm, activation, **self.shared_settings()
        )

    def build(self, input_shape: GridShapes) -> None:
        if known_channels(input_shape, self) != self.filters:
            self.shortcut = self._block(1, None)
        super().build(input_shape)

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        inner = self.first(grid, training=training)
        shortcut = grid if self.shortcut is None else self.shortcut(grid, training=training)
        if not training and self._can_fuse(inner["features"], shortcut["features"]):
            with_relu = self.second.norm.op_settings()._replace(negative_slope=0.0)
            return self.second.conv.convolve(inner, norm=with_relu, residual=shortcut["features"])
        total = self.add([self.second(inner, training=training), shortcut])
        return with_features(total, keras.ops.relu(total["features"]))

    def _can_fuse(self, inner: Any, shortcut: Any) -> bool:
        """Whether the second convolution's op can also add the shortcut, and apply the ReLU."""
        is_linear = self.second.norm.activation is keras.activations.linear
        return self.second.can_fuse(inner) and is_linear and shortcut.dtype == inner.dtype
