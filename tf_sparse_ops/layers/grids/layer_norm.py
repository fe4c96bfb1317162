"""Layer norm, over the channels of each site."""

import math
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, with_features
from tf_sparse_ops._ops.grids.layer_norm import layer_norm
from tf_sparse_ops.layers.base import (
    GridLayer,
    GridShapes,
    known_channels,
    require_built_channels,
    serializable,
)


@serializable
class LayerNormalization(GridLayer, keras.layers.LayerNormalization):
    """Normalises each site over its own channels, in one op: `[N, C]` to `[N, C]`.

    The weights and the arithmetic are those of `keras.layers.LayerNormalization`, and it is several
    times as fast as that layer inside `Pointwise`. That layer's other arguments, such as `center`
    and `scale`, can be passed by name.

    Args:
        epsilon: Added to the variance.

    >>> grid, _ = tso.from_coords([[0, 0]], [[1.0, 3.0]])
    >>> output = tso.layers.LayerNormalization()(grid)["features"]
    >>> [round(float(value), 4) for value in output[0]]
    [-0.9995, 0.9995]
    """

    def __init__(self, epsilon: float = 1e-3, **kwargs: Any) -> None:
        if not 0 <= epsilon < math.inf:
            raise ValueError(f"`epsilon` must be at least 0, but is {epsilon!r}.")
        super().__init__(epsilon=float(epsilon), **kwargs)
        if self.axis not in (-1, 1, [-1], [1]):
            raise ValueError(f"`axis` must be -1, a grid's channels, but is {self.axis}.")
        if self.rms_scaling:
            raise ValueError(
                "`rms_scaling` is not supported. Use `Pointwise(keras.layers.RMSNormalization())`."
            )
        self.supports_masking = False

    def build(self, input_shape: GridShapes) -> None:
        self.input_channels = known_channels(input_shape, self)
        super().build((None, self.input_channels))

    def output_channels(self, channels: int | None) -> int | None:
        require_built_channels(channels, self)
        return channels

    def call(self, grid: GridLike) -> SparseGrid:
        checked = as_grid(grid)
        features = checked["features"]
        require_built_channels(features.shape[-1], self)
        # As in Keras, only the result is rounded to the compute dtype.
        dtypes = {features.dtype.name, self.compute_dtype}
        if len(dtypes) > 1:
            features = tf.cast(features, tf.float64 if "float64" in dtypes else tf.float32)
        scale = self.gamma if self.scale else tf.ones(self.input_channels)
        offset = self.beta if self.center else tf.zeros(self.input_channels)
        output = layer_norm(features, scale, offset, self.epsilon)
        return with_features(checked, tf.cast(output, self.compute_dtype))
