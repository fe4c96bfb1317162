"""Convolution layers."""

from typing import Any

import keras
import numpy as np

from tf_sparse_ops._ops.grids.convolve import conv_operands, convolve
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, with_features
from tf_sparse_ops._ops.grids.random_strides import Starts
from tf_sparse_ops._ops.grids.sparse_conv import permutohedral_conv
from tf_sparse_ops._ops.plumbing.checks import (
    Padding,
    Sizes,
    checked_int,
    checked_padding,
    checked_sizes,
    per_axis,
)
from tf_sparse_ops._ops.plumbing.geometry import Window, make_window, require_within_limits
from tf_sparse_ops.layers.base import (
    GridShapes,
    activated,
    known_channels,
    require_built_channels,
    serializable,
)
from tf_sparse_ops.layers.grids.int8_weights import Int8Weights

# Settings that Keras resolves from a name or a config, and the module that does so.
_RESOLVED = {
    "activation": keras.activations,
    "kernel_initializer": keras.initializers,
    "bias_initializer": keras.initializers,
    "kernel_regularizer": keras.regularizers,
    "bias_regularizer": keras.regularizers,
    "kernel_constraint": keras.constraints,
    "bias_constraint": keras.constraints,
}


class ConvBase(Int8Weights):
    """The weights and arguments that all convolution layers share."""

    settings: tuple[str, ...] = (
        "filters",
        "kernel_size",
        "strides",
        "padding",
        "dilation_rate",
        "groups",
        "use_bias",
    )
    is_submanifold = False

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Padding = "valid",
        *,
        dilation_rate: Sizes = 1,
        groups: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = checked_int(filters, "filters")
        self.kernel_size = checked_sizes(kernel_size, "kernel_size")
        self.strides = checked_sizes(strides, "strides")
        self.padding = checked_padding(padding)
        self.dilation_rate = checked_sizes(dilation_rate, "dilation_rate")
        self.groups = checked_int(groups, "groups")
        if self.filters % self.groups:
            raise ValueError(f"`groups` must divide the {filters} `filters`, but is {groups}.")
        self.use_bias = use_bias
        self.activation = keras.activations.get(activation)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)

    def _kernel_channels(self, channels: int) -> tuple[int, int]:
        return channels // self.groups, self.filters

    def _window(self, ndim: int) -> Window:
        size = per_axis(self.kernel_size, "kernel_size", ndim)
        return make_window(size, self.strides, self.padding, self.dilation_rate)

    def _kernel_size(self, ndim: int) -> tuple[int, ...]:
        window = self._window(ndim)
        require_within_limits(window)
        return window.size

    def build(self, input_shape: GridShapes) -> None:
        channels = self.input_channels = known_channels(input_shape, self)
        if channels % self.groups:
            raise ValueError(
                f"`groups` must divide the {channels} channels of `features`, but is {self.groups}."
            )
        columns = input_shape["coords"][-1]
        if columns is None:
            raise ValueError(f"{self.name} needs `coords` with a known number of columns.")
        self._ndim = columns - 1
        self.kernel = self.add_weight(
            name="kernel",
            shape=(*self._kernel_size(columns - 1), *self._kernel_channels(channels)),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.bias = None
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias",
                shape=(self.filters,),
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )
        if isinstance(self.activation, keras.Layer) and not self.activation.built:
            self.activation.build((None, self.filters))

    def output_channels(self, channels: int | None) -> int:
        # The op would not refuse a multiple of the right count, but take it for more groups.
        require_built_channels(channels, self)
        return self.filters

    def convolve(self, grid: GridLike, **arguments: Any) -> SparseGrid:
        """All of the call but the activation. `arguments` are options, such as `target`."""
        require_built_channels(grid["features"].shape[-1], self)
        if self.observer is not None:
            self.observer(grid["features"])
        kernel = self.int8_kernel()
        if kernel is None:
            checked, kernel = conv_operands(grid, self.kernel)
        else:
            checked = as_grid(grid, check_rules=False)
        window = self._window(self._ndim)
        return convolve(
            checked,
            kernel,
            self.bias,
            window,
            submanifold=self.is_submanifold,
            groups=self.groups if window.transposed else 1,
            fused_multiply_add=not self.is_of_int8_model,
            **arguments,
        )

    def matrices(self) -> np.ndarray:
        matrices = np.reshape(self.kernel.numpy(), (-1, *self.kernel.shape[-2:]))
        return matrices.swapaxes(1, 2) if self._window(self._ndim).transposed else matrices

    def _activated(self, grid: SparseGrid) -> SparseGrid:
        return with_features(grid, activated(self.activation, grid["features"]))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **{name: kind.serialize(getattr(self, name)) for name, kind in _RESOLVED.items()},
        }


@serializable
class SubmanifoldConv(ConvBase):
    """`tso.submanifold_conv` as a layer: features `[N, Cin]` to `[N, filters]` on the same sites.

    It takes the arguments of `SparseConv`, except `strides`.

    Args:
        filters: The output's channels.
        kernel_size: An int, or one for each axis.
        padding: Only shifts the window. `"same"` centres it on each site.

    >>> layer = tso.layers.SubmanifoldConv(32, 3, activation="relu")
    >>> layer(tso.layers.GridInput(4, 3))["features"].shape
    (None, 32)
    """

    settings: tuple[str, ...] = (
        "filters",
        "kernel_size",
        "padding",
        "dilation_rate",
        "groups",
        "use_bias",
    )
    is_submanifold = True

    def __init__(
        self, filters: int, kernel_size: Sizes, *, padding: Padding = "same", **kwargs: Any
    ) -> None:
        if "strides" in kwargs:
            raise ValueError(
                "SubmanifoldConv keeps its sites, so it has no `strides`. Use SparseConv."
            )
        super().__init__(filters, kernel_size, 1, padding, **kwargs)

    def call(self, grid: GridLike) -> SparseGrid:
        return self._activated(self.convolve(grid))


@serializable
class PermutohedralConv(ConvBase):
    """`tso.permutohedral_conv` as a layer: features `[N, Cin]` to `[N, filters]` on the same sites.

    It takes the arguments of `SparseConv`, except those of the window: `kernel_size`, `strides`,
    `padding` and `dilation_rate`.

    >>> layer = tso.layers.PermutohedralConv(32, activation="relu")
    >>> layer(tso.layers.GridInput(4, 3))["features"].shape, layer.kernel.shape
    ((None, 32), TensorShape([13, 4, 32]))
    """

    settings = ("filters", "groups", "use_bias")

    def __init__(self, filters: int, **kwargs: Any) -> None:
        window = set(kwargs) & {"kernel_size", "strides", "padding", "dilation_rate"}
        if window:
            raise ValueError(f"PermutohedralConv has a fixed window, and so no {sorted(window)}.")
        super().__init__(filters, 3, **kwargs)

    def _kernel_size(self, ndim: int) -> tuple[int, ...]:
        return (ndim * ndim + ndim + 1,)

    def call(self, grid: GridLike) -> SparseGrid:
        require_built_channels(grid["features"].shape[-1], self)
        return self._activated(permutohedral_conv(grid, self.kernel, bias=self.bias))


@serializable
class SparseConv(ConvBase):
    """`tso.conv` as a layer: features `[N, Cin]` to `[M, filters]`.

    The output has a site wherever a window holds an input, or the sites of the call's `target`.
    `kernel` and `bias` are shaped as in `keras.layers.Conv3D`, for as many axes as the grid has.

    Args:
        filters: The output's channels.
        kernel_size: The window's size: an int, or one for each axis. At most 4,096 taps in all.
        strides: An int, or one for each axis.
        padding: `"valid"` or `"same"` as in Keras. Or, as in PyTorch, an int, or for each axis an
            int or a `(before, after)` pair.
        dilation_rate: The distance between taps: an int, or one for each axis.
        groups: Splits the channels into this many groups that are convolved apart. It must divide
            both Cin and `filters`.
        activation: Any Keras activation, applied to the output's features.
        use_bias: Add a learned vector at every output site.
        kernel_initializer: A Keras initializer for `kernel`.
        bias_initializer: A Keras initializer for `bias`.
        kernel_regularizer: A Keras regularizer for `kernel`.
        bias_regularizer: A Keras regularizer for `bias`.
        kernel_constraint: A Keras constraint, applied to `kernel` after each update.
        bias_constraint: A Keras constraint, applied to `bias` after each update.

    >>> down = tso.layers.SparseConv(64, 2, strides=2)
    >>> down(tso.layers.GridInput(32, 3))["features"].shape, down.kernel.shape
    ((None, 64), TensorShape([2, 2, 2, 32, 64]))
    """

    def call(self, grid: GridLike, target: GridLike | None = None) -> SparseGrid:
        return self._activated(self.convolve(grid, target=target))


@serializable
class SparseConvTranspose(ConvBase):
    """`tso.conv_transpose` as a layer: features `[N, Cin]` to `[M, filters]`.

    It takes the arguments of `SparseConv`, and has the weights of `keras.layers.Conv3DTranspose`.
    Called with a `target`, it returns to that grid's sites. The call's `starts` are those of
    `tso.conv_transpose`.

    Args:
        output_padding: Cells added to the high end of each extent. A `target` overrides it.

    >>> fine = tso.layers.GridInput(32, 3)
    >>> coarse = tso.layers.SparseConv(64, 2, strides=2)(fine)
    >>> tso.layers.SparseConvTranspose(32, 2, strides=2)(coarse, target=fine)["features"].shape
    (None, 32)
    """

    settings = (*ConvBase.settings, "output_padding")

    def __init__(
        self,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Padding = "valid",
        *,
        output_padding: Sizes | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(filters, kernel_size, strides, padding, **kwargs)
        self.output_padding = (
            None if output_padding is None else checked_sizes(output_padding, "output_padding", 0)
        )

    def _kernel_channels(self, channels: int) -> tuple[int, int]:
        return self.filters // self.groups, channels

    def _window(self, ndim: int) -> Window:
        size = per_axis(self.kernel_size, "kernel_size", ndim)
        return make_window(
            size,
            self.strides,
            self.padding,
            self.dilation_rate,
            self.output_padding,
            transposed=True,
        )

    def call(
        self, grid: GridLike, target: GridLike | None = None, starts: Starts | None = None
    ) -> SparseGrid:
        return self._activated(self.convolve(grid, target=target, starts=starts))
