"""Any Keras layer, on the features of a grid."""

from typing import Any

import keras

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, require_grid, with_features
from tf_sparse_ops.layers.base import GridLayer, GridShapes, GridSpec, serializable
from tf_sparse_ops.layers.nesting import all_layers, inner_flags, set_inner_flags


@serializable
class Pointwise(GridLayer):
    """Applies a layer to a grid's features, with the sites as its batch: `[N, Cin]` to `[N, Cout]`.

    Args:
        layer: It sees `[N, Cin]`, so it cannot tell which sample a site belongs to.

    >>> tso.layers.Pointwise(keras.layers.Dense(20))(tso.layers.GridInput(32, 3))["features"].shape
    (None, 20)
    """

    def __init__(self, layer: keras.Layer, **kwargs: Any) -> None:
        if not isinstance(layer, keras.Layer):
            raise TypeError(f"`layer` must be a Keras layer, but is {layer!r}.")
        # The inner layer casts by its own policy.
        super().__init__(**{"autocast": False, **kwargs})
        self.layer = layer
        if not self.trainable:
            layer.trainable = False
        self._is_from_config = False

    def build(self, input_shape: GridShapes) -> None:
        require_grid(input_shape, self.name)
        channels = input_shape["features"][-1]
        if not self.layer.built:
            # A call also builds the layers inside one that has no `build` of its own.
            self.layer(keras.KerasTensor((None, channels), self.layer.compute_dtype))
        output = self._inner_spec(channels, self.layer.compute_dtype)
        if len(output.shape) != 2:
            raise ValueError(f"`layer` must return [sites, channels], but returns {output.shape}.")
        # A layer may make its parts in `build`, so only now can all of them be seen.
        if not self._is_from_config:
            self._refuse_group_norm()

    def _refuse_group_norm(self) -> None:
        if any(
            isinstance(part, keras.layers.GroupNormalization) for part in all_layers(self.layer)
        ):
            raise ValueError(
                "Inside `Pointwise`, `keras.layers.GroupNormalization` would take each site for a "
                "sample of its own. To normalise over the sites of each sample, use "
                "`tso.layers.GroupNormalization`, or `tso.layers.LayerNormalization` for each site "
                "alone."
            )

    def _inner_spec(self, channels: int | None, dtype: str) -> keras.KerasTensor:
        return self.layer.compute_output_spec(keras.KerasTensor((None, channels), dtype))

    def output_channels(self, channels: int | None) -> int | None:
        return self._inner_spec(channels, self.layer.compute_dtype).shape[-1]

    def compute_output_spec(self, grid: GridSpec, *args: Any, **kwargs: Any) -> GridSpec:
        spec = super().compute_output_spec(grid)
        features = self._inner_spec(grid["features"].shape[-1], self.layer.compute_dtype)
        return {**spec, "features": keras.KerasTensor(spec["features"].shape, features.dtype)}

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        checked = as_grid(grid)
        return with_features(checked, self.layer(checked["features"], training=training))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "layer": keras.saving.serialize_keras_object(self.layer)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Pointwise":
        layer = keras.saving.deserialize_keras_object(config["layer"])
        trainable, flags = layer.trainable, inner_flags(layer)
        wrapper = cls(**{**config, "layer": layer})
        wrapper._is_from_config = True  # A stored model opens, whatever it holds.
        if not wrapper.trainable:  # The constructor has then frozen everything inside.
            layer.trainable = trainable
            set_inner_flags(layer, flags)
        return wrapper
