"""Batch norm over the sites of a grid."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops.layers.base import GridLayer, GridShapes, known_channels, serializable
from tf_sparse_ops.ops.grids.batch_norm import batch_norm, moments_across_replicas
from tf_sparse_ops.ops.grids.fusion import can_fuse, convolve_and_normalize
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid, as_grid, with_features


def _fused_slope(activation: Any) -> float | None:
    """The negative slope of an activation that the op can apply itself."""
    if type(activation) is keras.layers.LeakyReLU:
        return activation.negative_slope
    slopes = {
        keras.activations.linear: 1.0,
        keras.activations.relu: 0.0,
        keras.activations.leaky_relu: 0.2,
    }
    return slopes.get(activation)


def _is_replica() -> bool:
    return tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context()


@serializable
class BatchNormalization(GridLayer, keras.layers.BatchNormalization):
    """Keras's batch norm over all sites of a batch, and then an activation: `[N, C]` to `[N, C]`.

    The arguments, weights and arithmetic are those of `keras.layers.BatchNormalization`. A batch
    with no sites leaves the moving statistics as they are.

    Args:
        activation: Any Keras activation. ReLU and leaky ReLU run in the same pass over memory.
        fused: In a graph at inference, run inside the convolution just before. The bits are the
            same. If anything else reads that convolution, it is computed twice, and its output
            gets no gradient through this layer.
        synchronized: In training, take the statistics over the sites of all replicas together.

    >>> norm = tso.layers.BatchNormalization(activation="relu", momentum=0.9)
    >>> norm(tso.layers.GridInput(32, 3))["features"].shape
    (None, 32)
    """

    def __init__(self, *, activation: Any = None, fused: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.axis not in (-1, 1):
            raise ValueError(f"`axis` must be -1, a grid's channels, but is {self.axis}.")
        if self.renorm:
            raise ValueError("`renorm=True` is not supported on grids.")
        self.activation = keras.activations.get(activation)
        self.fused = fused
        self.supports_masking = False

    def build(self, input_shape: GridShapes) -> None:
        features_shape = (None, known_channels(input_shape, self))
        super().build(features_shape)
        self.input_spec = None
        if isinstance(self.activation, keras.Layer) and not self.activation.built:
            self.activation.build(features_shape)

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        is_inference, training = not training, bool(training and self.trainable)
        slope = _fused_slope(self.activation)
        settings = {"epsilon": self.epsilon, "negative_slope": 1.0 if slope is None else slope}
        weights = (
            self.gamma if self.scale else tf.ones(self.moving_mean.shape),
            self.beta if self.center else tf.zeros(self.moving_mean.shape),
        )
        moving = self.moving_mean, self.moving_variance
        if self.fused and is_inference and can_fuse(grid["features"]):
            output = convolve_and_normalize(grid["features"], *weights, *moving, **settings)
        else:
            grid = as_grid(grid)
            pooled = training and self.synchronized and _is_replica()
            given = moments_across_replicas(grid["features"], *moving) if pooled else moving
            output, *used = batch_norm(
                grid["features"], *weights, *given, training=training and not pooled, **settings
            )
            if training:
                self._move_statistics(used)
        return with_features(grid, self.activation(output) if slope is None else output)

    def _move_statistics(self, batch: list[tf.Tensor]) -> None:
        for moving, used in zip((self.moving_mean, self.moving_variance), batch, strict=True):
            # In this form, statistics that the op handed back unchanged stay exactly so.
            old = tf.cast(moving, used.dtype)
            moving.assign(old + (used - old) * (1 - self.momentum))

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return {**super().get_config(), "activation": activation, "fused": self.fused}
