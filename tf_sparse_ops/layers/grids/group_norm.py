"""Group norm and instance norm, over the sites of each sample."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, with_features
from tf_sparse_ops._ops.grids.group_norm import group_norm
from tf_sparse_ops.layers.base import (
    GridLayer,
    GridShapes,
    known_channels,
    require_built_channels,
    serializable,
)


@serializable
class GroupNormalization(GridLayer, keras.layers.GroupNormalization):
    """Normalises groups of channels over the sites of each sample alone: `[N, C]` to `[N, C]`.

    A sample's result does not depend on the rest of its batch, and is the same in training and at
    inference. The weights and the arithmetic are those of `keras.layers.GroupNormalization`. That
    layer's other arguments, such as `center` and `scale`, can be passed by name.

    Args:
        groups: How many groups of neighbouring channels. It must divide C. With -1 each channel is
            a group, which is instance norm.
        epsilon: Added to the variance.

    >>> grid, _ = tso.from_coords([[0, 0], [0, 1]], [[1.0], [3.0]])
    >>> output = tso.layers.GroupNormalization(-1)(grid)["features"]
    >>> [round(float(value), 4) for value in output[:, 0]]
    [-0.9995, 0.9995]
    """

    def __init__(self, groups: int, epsilon: float = 1e-3, **kwargs: Any) -> None:
        super().__init__(groups=groups, epsilon=epsilon, **kwargs)
        if self.axis not in (-1, 1):
            raise ValueError(f"`axis` must be -1, a grid's channels, but is {self.axis}.")
        self.supports_masking = False

    def build(self, input_shape: GridShapes) -> None:
        self.input_channels = known_channels(input_shape, self)
        super().build((None, self.input_channels))
        self.input_spec = None  # Keras's describes a tensor, and would refuse a grid.

    def call(self, grid: GridLike) -> SparseGrid:
        require_built_channels(grid["features"].shape[-1], self)
        output = group_norm(grid, self.groups, self.gamma, self.beta, self.epsilon)
        return with_features(output, tf.cast(output["features"], self.compute_dtype))
