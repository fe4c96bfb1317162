"""What the networks share: levels, export, and a config that keeps every `trainable` flag."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops.layers.base import GridShapes, GridSpec, SparseLayer, grid_shapes, grid_spec
from tf_sparse_ops.layers.nesting import inner_flags, parts_of, set_inner_flags
from tf_sparse_ops.models.blocks import Composite, Norm
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops.ops.plumbing.checks import Sizes, checked_sizes

Levels = dict[str, SparseGrid]


class _LoadedFlags:
    """The `trainable` flags from a config, kept until `build` has made the last layers."""

    def __init__(self, network: keras.Layer, flags: dict[str, bool]) -> None:
        set_inner_flags(network, flags)
        self._saved = flags
        self._as_loaded = network.trainable, inner_flags(network)

    def current(self, network: keras.Layer) -> dict[str, bool]:
        """The saved flags, unless someone has changed any since they were loaded."""
        flags = inner_flags(network)
        return self._saved if (network.trainable, flags) == self._as_loaded else flags


class Network(SparseLayer, keras.Model):
    """A model whose constructor makes its layers."""

    _loaded_flags: _LoadedFlags | None = None

    def build(self, input_shape: Any) -> None:
        flags = self._inner_flags()
        self.build_layers(input_shape)
        # A residual block makes its shortcut only now, and a loaded config may have frozen it.
        if self._loaded_flags is not None:
            set_inner_flags(self, flags)
            self._loaded_flags = None

    def build_layers(self, input_shape: Any) -> None:
        raise NotImplementedError

    def export_signature(self) -> Any:
        """Left to itself, Keras would take every input for float32, and fix its number of rows."""
        raise NotImplementedError

    def shared_settings(self) -> dict[str, Any]:
        """The arguments that its layers take from it."""
        return {"dtype": self.dtype_policy, "trainable": self.trainable}

    def _inner_flags(self) -> dict[str, bool]:
        if self._loaded_flags is None:
            return inner_flags(self)
        return self._loaded_flags.current(self)

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        if self.built and input_signature is None:
            input_signature = [self.export_signature()]
        super().export(filepath, format, verbose, input_signature, **kwargs)

    @property
    def _default_save_signature(self) -> Any:
        """What `tf.saved_model.save` exports when it is given no signature."""
        if not self.built:
            return None
        return tf.function(lambda grid: self(grid), [self.export_signature()])

    def get_config(self) -> dict[str, Any]:
        own = {**keras.Layer.get_config(self), **self.arguments()}
        return {**own, "trainable_parts": self._inner_flags()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Network":
        settings = dict(config)
        flags = dict(settings.pop("trainable_parts", {}))
        # Files from 0.1.0 and 0.2.0 name the frozen ones among the outermost parts instead.
        frozen_names = settings.pop("frozen_layers", None)
        network = cls(**settings)
        if frozen_names is not None:
            flags = {key: part.name not in frozen_names for key, part in parts_of(network).items()}
        network._loaded_flags = _LoadedFlags(network, flags)
        return network


class Stages(Network, Composite):
    """A network on a grid, with a stack of blocks on each of several levels."""

    encoder_prefixes: tuple[str, ...]  # How the names of its layers on the way down begin.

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

    def build_layers(self, input_shape: GridShapes) -> None:
        Composite.build(self, input_shape)
        self._input_shapes = grid_shapes(input_shape["features"][-1], input_shape["coords"][-1])

    def export_signature(self) -> dict[str, tf.TensorSpec]:
        spec = grid_spec(self._input_shapes, self.variable_dtype)
        return {key: tf.TensorSpec(part.shape, part.dtype, key) for key, part in spec.items()}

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
        """The layers on the way down, in order, to freeze for example."""
        return [layer for layer in self.layers if layer.name.startswith(self.encoder_prefixes)]

    def level_channels(self) -> dict[str, int]:
        """The name and the width of each grid that `return_levels=True` returns."""
        return {f"level_{level}": width for level, width in enumerate(self.channels)}

    def run_levels(self, grid: GridLike, training: bool | None) -> tuple[Any, Levels]:
        """The network itself. Returns its output, and that of each level."""
        raise NotImplementedError

    def call(
        self, grid: GridLike, training: bool | None = None, return_levels: bool = False
    ) -> Any:
        output, levels = self.run_levels(grid, training)
        return (output, levels) if return_levels else output

    def compute_output_spec(self, grid: GridSpec, *args: Any, **kwargs: Any) -> Any:
        output = super().compute_output_spec(grid)
        if not kwargs.get("return_levels"):
            return output
        columns = grid["coords"].shape[-1]
        return output, {
            name: self.output_spec(grid_shapes(width, columns))
            for name, width in self.level_channels().items()
        }
