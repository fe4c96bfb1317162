"""What the networks share: levels, export, and a config that keeps every `trainable` flag."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid
from tf_sparse_ops.layers.base import (
    GridShapes,
    GridSpec,
    SparseLayer,
    grid_shapes,
    grid_spec,
)
from tf_sparse_ops.layers.nesting import inner_flags, parts_of, set_inner_flags
from tf_sparse_ops.layers.points.masks import keras_mask_of, with_keras_mask
from tf_sparse_ops.models.blocks import Composite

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


class _SymbolicOutput:
    """Keeps it out of sight of Keras, which would track and save a plain attribute's dicts."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Network(SparseLayer, keras.Model):
    """A model whose constructor makes its layers."""

    _loaded_flags: _LoadedFlags | None = None
    _output_with_levels: _SymbolicOutput | None = None

    def symbolic_call(self, *args: Any, **kwargs: Any) -> Any:
        output = super().symbolic_call(*args, **kwargs)
        if kwargs.get("return_levels") and self._output_with_levels is None:
            self._output_with_levels = _SymbolicOutput(output)
        return output

    @property
    def output(self) -> Any:
        """Keras takes every call to have as many tensors as this, and would miss the levels."""
        kept = self._output_with_levels
        return super().output if kept is None else kept.value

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

        def serving_default(grid: Any) -> Any:  # As Keras names its own.
            return self(grid)

        return tf.function(serving_default, [self.export_signature()])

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


class GridNetwork(Network, Composite):
    """A network on a grid, which can also return the output of each of its levels."""

    def build_layers(self, input_shape: GridShapes) -> None:
        Composite.build(self, input_shape)
        self._input_shapes = grid_shapes(input_shape["features"][-1], input_shape["coords"][-1])

    def export_signature(self) -> dict[str, tf.TensorSpec]:
        spec = grid_spec(self._input_shapes, self.variable_dtype)
        return {key: tf.TensorSpec(part.shape, part.dtype, key) for key, part in spec.items()}

    def encoder_layers(self) -> list[keras.Layer]:
        """The layers on the way down, in order, to freeze for example."""
        raise NotImplementedError

    def level_channels(self) -> dict[str, int]:
        """The name and the width of each grid that `return_levels=True` returns."""
        raise NotImplementedError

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
        return output, level_specs(self, grid["coords"].shape[-1])


def level_specs(network: Any, columns: int) -> dict[str, GridSpec]:
    """The symbolic form of what `return_levels=True` returns."""
    return {
        name: network.output_spec(grid_shapes(width, columns))
        for name, width in network.level_channels().items()
    }


def checked_pair(inputs: Any, model_name: str) -> Any:
    """For the inputs of a network on points, or their shapes."""
    is_pair = isinstance(inputs, list | tuple) and len(inputs) == 2
    if not is_pair or any(part is None or isinstance(part, int) for part in inputs):
        raise ValueError(
            f"{model_name} must be called on a list, [points, features]. Without features, pass "
            "ones of shape [batch, points, 1]."
        )
    return inputs


def zero_unless_finite(features: Any, dtype: str) -> Any:
    """A sensor marks a missing value with NaN, which would spread to every site that sees it."""
    if not tf.as_dtype(features.dtype).is_floating:
        return features
    values = tf.cast(features, dtype)
    cleaned = tf.where(tf.math.is_finite(values), values, tf.zeros_like(values))
    mask = keras_mask_of(features)
    return cleaned if mask is None else with_keras_mask(cleaned, mask)


def checked_point_shapes(input_shape: Any, model_name: str) -> tuple[Any, Any]:
    points, features = checked_pair(input_shape, model_name)
    if len(points) != 3 or points[-1] != 3 or len(features) != 3 or features[-1] is None:
        raise ValueError(
            f"{model_name} takes points [batch, points, 3] and features [batch, points, "
            f"channels] with a known number of channels, but got {points} and {features}."
        )
    return points, features
