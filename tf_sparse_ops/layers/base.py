"""Grids as Keras sees them, and what every layer on grids shares."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.draws import is_beside_a_draw
from tf_sparse_ops._ops.grids.gelu import gelu
from tf_sparse_ops._ops.grids.grid import require_grid
from tf_sparse_ops._ops.plumbing.checks import checked_int, checked_int32
from tf_sparse_ops.layers.nesting import all_layers

Shape = tuple[int | None, ...]
GridShapes = dict[str, Shape]
GridSpec = dict[str, keras.KerasTensor]

# Saved models name layers by this package, so it can never change.
serializable = keras.saving.register_keras_serializable(package="tf_sparse_ops")


def require_tensorflow_backend() -> None:
    backend = keras.backend.backend()
    if backend != "tensorflow":
        raise RuntimeError(
            f"tf_sparse_ops needs Keras's TensorFlow backend, but Keras is using {backend!r}. Set "
            "KERAS_BACKEND=tensorflow before importing Keras, or change ~/.keras/keras.json."
        )


def dropout_layer(rate: float, **kwargs: Any) -> keras.layers.Dropout:
    """Under `keras.RematScope`, Keras's would drop other values for the backward pass."""
    with keras.RematScope(mode=None):
        return keras.layers.Dropout(rate, **kwargs)


def activated(activation: Any, features: tf.Tensor) -> tf.Tensor:
    """Keras's GELU makes four passes over memory, and our op makes one."""
    return gelu(features) if activation is keras.activations.gelu else activation(features)


def grid_shapes(channels: int | None, columns: int | None) -> GridShapes:
    return {"features": (None, channels), "coords": (None, columns), "shape": (columns,)}


def _dtypes(features: str) -> dict[str, str]:
    return {"features": features, "coords": "int64", "shape": "int32"}


def grid_spec(shapes: GridShapes, dtype: str) -> GridSpec:
    return {key: keras.KerasTensor(shapes[key], kind) for key, kind in _dtypes(dtype).items()}


def shapes_of(inputs: Any) -> Any:
    return keras.tree.map_structure(lambda tensor: tuple(tensor.shape), inputs)


def is_ragged(value: Any) -> bool:
    """For `compute_output_spec`, which gets real tensors in place of symbolic ones under remat."""
    if isinstance(value, keras.KerasTensor):
        return value.ragged
    return isinstance(value, tf.RaggedTensor)


def checked_shape(shape: Sequence[int | None] | None) -> Shape | None:
    """Checks a grid's `shape` that is given to a constructor."""
    if shape is None:
        return None
    return tuple(None if size is None else checked_int32(size, "shape", -1) for size in shape)


def known_channels(shapes: GridShapes, layer: keras.Layer) -> int:
    require_grid(shapes, layer.name)
    features = shapes["features"]
    if len(features) != 2 or features[1] is None:
        raise ValueError(
            f"{layer.name} needs `features` of shape [sites, channels] with a known number of "
            f"channels, but got {features}."
        )
    return features[1]


def require_built_channels(channels: int | None, layer: keras.Layer) -> None:
    """For a layer that has kept its `input_channels` from `build`."""
    if layer.built and channels not in (None, layer.input_channels):
        raise ValueError(
            f"{layer.name} was built for `features` with {layer.input_channels} channels, "
            f"but got {channels}."
        )


def require_input_list(inputs: Any, layer: keras.Layer) -> None:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise TypeError(f"{layer.name} must be called on a list of inputs, but got {inputs!r}.")


def channels_of(shapes: Sequence[GridShapes], layer: keras.Layer) -> list[Any]:
    """The channel count of each grid in a list, or `None` where it is unknown."""
    require_input_list(shapes, layer)
    for shape in shapes:
        require_grid(shape, "inputs")
    return [shape["features"][-1] for shape in shapes]


def GridInput(
    channels: int, ndim: int, *, dtype: str | None = None, name: str | None = None
) -> GridSpec:
    """Starts a Functional model from a grid, as `keras.Input` does from a tensor.

    The first axis of a grid's tensors counts sites, not samples, so `fit` and `evaluate` must get
    grids from a `tf.data.Dataset`.

    Args:
        channels: C of the features `[N, C]`.
        ndim: The number of spatial axes.
        dtype: The features' dtype.
        name: A prefix for the three inputs' names, for a model with several grids.

    >>> grid = tso.layers.GridInput(4, 3)
    >>> model = keras.Model(grid, tso.layers.SubmanifoldConv(16, 3)(grid))
    >>> model.output["features"].shape
    (None, 16)
    """
    require_tensorflow_backend()
    if checked_int(ndim, "ndim") > 6:
        raise ValueError(f"`ndim` must be from 1 to 6, but is {ndim}.")
    shapes = grid_shapes(checked_int(channels, "channels"), 1 + ndim)
    return {
        key: keras.Input(batch_shape=shapes[key], dtype=kind, name=f"{name}_{key}" if name else key)
        for key, kind in _dtypes(dtype or keras.config.floatx()).items()
    }


class SparseLayer(keras.Layer):
    """A layer whose ops have no XLA kernel: their sizes depend on the data."""

    # The constructor arguments that are kept as plain attributes, and saved under these names.
    settings: tuple[str, ...] = ()

    def __init__(self, **kwargs: Any) -> None:
        require_tensorflow_backend()
        if kwargs.get("activity_regularizer") is not None:
            raise ValueError(
                "`activity_regularizer` would also penalise a grid's coordinates. Add "
                "`Pointwise(keras.layers.ActivityRegularization(...))` instead."
            )
        super().__init__(**kwargs)
        self.supports_jit = False

    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.settings}

    def shared_settings(self) -> dict[str, Any]:
        """The arguments that the layers inside it take from it."""
        return {"dtype": self.dtype_policy, "trainable": self.trainable}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.arguments()}

    def rematerialized_call(self, layer_call: Any, *args: Any, **kwargs: Any) -> Any:
        """A second run would draw other numbers, and lose the notes of randomized strides."""
        draws = any(getattr(part, "seed_generator", None) is not None for part in all_layers(self))
        if draws or any(map(is_beside_a_draw, keras.tree.flatten((args, kwargs)))):
            return layer_call
        return super().rematerialized_call(layer_call, *args, **kwargs)

    def output_spec(self, shape: Any) -> Any:
        """Turns the result of `compute_output_shape` into a symbolic grid or tensor."""
        if isinstance(shape, Mapping):
            return grid_spec(dict(shape), self.compute_dtype)
        return keras.KerasTensor(shape, self.compute_dtype)

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        # Keras's own would make all three tensors of a grid floats. Arguments are passed on by its
        # convention: `x=` becomes `x_shape=`, unless it is the only one.
        kwargs.pop("training", None)
        shapes = {f"{name}_shape": shapes_of(value) for name, value in kwargs.items()}
        if not args and len(kwargs) == 1:
            args, shapes = tuple(kwargs.values()), {}
        return self.output_spec(self.compute_output_shape(*map(shapes_of, args), **shapes))


class GridLayer(SparseLayer):
    """A layer from a grid to a grid."""

    def output_channels(self, channels: int | None) -> int | None:
        return channels

    def compute_output_shape(self, input_shape: GridShapes) -> GridShapes:
        require_grid(input_shape, self.name)
        channels = self.output_channels(input_shape["features"][-1])
        return grid_shapes(channels, input_shape["coords"][-1])

    def compute_output_spec(self, grid: GridSpec, *args: Any, **kwargs: Any) -> GridSpec:
        # Sequential asks this of layers that it has not built, and passes `training`.
        if not self.built:
            self.build(shapes_of(grid))
        return self.output_spec(self.compute_output_shape(shapes_of(grid)))


class ExactLayer(keras.Layer):
    """A layer that leaves its inputs' dtypes alone, since they may be positions or boxes."""

    def __init__(self, **kwargs: Any) -> None:
        require_tensorflow_backend()
        super().__init__(**{"autocast": False, **kwargs})

    def compute_output_spec(self, *args: Any, training: Any = None, **kwargs: Any) -> Any:
        # Traces the call, so that the op's shape function and dtype decide.
        return keras.Operation.compute_output_spec(self, *args, **kwargs)

    def _traced_shapes(self, *inputs: Any) -> Any:
        return shapes_of(
            self.compute_output_spec(*keras.tree.map_shape_structure(keras.KerasTensor, inputs))
        )
