"""Convolution layers."""

from typing import Any

import keras

from tf_sparse_ops.layers.base import GridLayer, GridShapes, known_channels, serializable
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid, with_features
from tf_sparse_ops.ops.grids.random_strides import Starts
from tf_sparse_ops.ops.grids.sparse_conv import (
    conv,
    conv_transpose,
    permutohedral_conv,
    submanifold_conv,
)
from tf_sparse_ops.ops.plumbing.checks import (
    Padding,
    Sizes,
    checked_int,
    checked_padding,
    checked_sizes,
    per_axis,
)
from tf_sparse_ops.ops.plumbing.geometry import make_window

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


class ConvBase(GridLayer):
    settings: tuple[str, ...] = (
        "filters",
        "groups",
        "use_bias",
        "kernel_size",
        "padding",
        "dilation_rate",
        "strides",
    )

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

    def _kernel_size(self, ndim: int) -> tuple[int, ...]:
        size = per_axis(self.kernel_size, "kernel_size", ndim)
        return make_window(size, self.strides, self.padding, self.dilation_rate).size

    def build(self, input_shape: GridShapes) -> None:
        channels = self.input_channels = known_channels(input_shape, self)
        if channels % self.groups:
            raise ValueError(
                f"`groups` must divide the {channels} channels of `features`, but is {self.groups}."
            )
        columns = input_shape["coords"][-1]
        if columns is None:
            raise ValueError(f"{self.name} needs `coords` with a known number of columns.")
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
        # The op would read a multiple of the channels as more groups.
        if self.built and channels not in (None, self.input_channels):
            raise ValueError(
                f"{self.name} was built for `features` with {self.input_channels} channels, "
                f"but got {channels}."
            )
        return self.filters

    def _apply(self, function: Any, grid: GridLike, **arguments: Any) -> SparseGrid:
        self.output_channels(grid["features"].shape[-1])
        window = {
            name: value
            for name, value in self.arguments().items()
            if name in ("strides", "padding", "dilation_rate")
        }
        output = function(grid, self.kernel, bias=self.bias, **window, **arguments)
        return with_features(output, self.activation(output["features"]))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **{name: kind.serialize(getattr(self, name)) for name, kind in _RESOLVED.items()},
        }


@serializable
class SubmanifoldConv(ConvBase):
    """`tso.submanifold_conv` as a layer: features `[N, Cin]` to `[N, filters]` on the same sites.

    It takes the arguments of `SparseConv`, but its padding is `"same"` and its stride is 1.

    >>> layer = tso.layers.SubmanifoldConv(32, 3, activation="relu")
    >>> layer(tso.layers.GridInput(4, 3))["features"].shape
    (None, 32)
    """

    settings = ConvBase.settings[:-1]

    def __init__(
        self, filters: int, kernel_size: Sizes, *, padding: Padding = "same", **kwargs: Any
    ) -> None:
        if "strides" in kwargs:
            raise ValueError(
                "SubmanifoldConv keeps its sites, so it has no `strides`. Use SparseConv."
            )
        super().__init__(filters, kernel_size, 1, padding, **kwargs)

    def call(self, grid: GridLike) -> SparseGrid:
        return self._apply(submanifold_conv, grid)


@serializable
class PermutohedralConv(ConvBase):
    """`tso.permutohedral_conv` as a layer: features `[N, Cin]` to `[N, filters]` on the same sites.

    It takes the arguments of `SparseConv`, but for those of the window.

    >>> layer = tso.layers.PermutohedralConv(32, activation="relu")
    >>> layer(tso.layers.GridInput(4, 3))["features"].shape, layer.kernel.shape
    ((None, 32), TensorShape([13, 4, 32]))
    """

    settings = ConvBase.settings[:3]

    def __init__(self, filters: int, **kwargs: Any) -> None:
        window = set(kwargs) & set(ConvBase.settings[3:])
        if window:
            raise ValueError(f"PermutohedralConv has a fixed window, and so no {sorted(window)}.")
        super().__init__(filters, 3, **kwargs)

    def _kernel_size(self, ndim: int) -> tuple[int, ...]:
        return (ndim * ndim + ndim + 1,)

    def call(self, grid: GridLike) -> SparseGrid:
        return self._apply(permutohedral_conv, grid)


@serializable
class SparseConv(ConvBase):
    """`tso.conv` as a layer: features `[N, Cin]` to `[M, filters]`.

    It takes the arguments of `keras.layers.Conv3D`, and has the same `kernel` and `bias`. The
    number of axes comes from the grid, and `padding` may also be numbers. A `target` goes to the
    call.

    >>> down = tso.layers.SparseConv(64, 2, strides=2)
    >>> down(tso.layers.GridInput(32, 3))["features"].shape, down.kernel.shape
    ((None, 64), TensorShape([2, 2, 2, 32, 64]))
    """

    def call(self, grid: GridLike, target: GridLike | None = None) -> SparseGrid:
        return self._apply(conv, grid, target=target)


@serializable
class SparseConvTranspose(ConvBase):
    """`tso.conv_transpose` as a layer: features `[N, Cin]` to `[M, filters]`.

    It takes the arguments of `SparseConv` and `output_padding`, and has the weights of
    `keras.layers.Conv3DTranspose`. Called with a `target`, it returns to that grid's sites.

    >>> fine = tso.layers.GridInput(32, 3)
    >>> coarse = tso.layers.SparseConv(64, 2, strides=2)(fine)
    >>> tso.layers.SparseConvTranspose(32, 2, strides=2)(coarse, target=fine)["features"].shape
    (None, 32)
    """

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

    def call(
        self, grid: GridLike, target: GridLike | None = None, starts: Starts | None = None
    ) -> SparseGrid:
        return self._apply(
            conv_transpose,
            grid,
            target=target,
            starts=starts,
            groups=self.groups,
            output_padding=self.output_padding,
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "output_padding": self.output_padding}
