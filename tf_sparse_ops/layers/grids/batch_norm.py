"""Batch norm over the sites of a grid."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops.layers.base import GridLayer, GridShapes, known_channels, serializable
from tf_sparse_ops.ops.grids.batch_norm import NormSettings, batch_norm, moments_across_replicas
from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid, as_grid, with_features


def _fused_slope(activation: Any) -> float | None:
    """The op can apply a leaky ReLU. Returns the slope that gives `activation`, if one does."""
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
        fused: Has no effect. The blocks of `tso.models` run their convolution and batch norm as
            one op by themselves.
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
        self.input_spec = None  # Keras's describes a tensor, and would refuse a grid.
        if isinstance(self.activation, keras.Layer) and not self.activation.built:
            self.activation.build(features_shape)

    def op_settings(self) -> NormSettings:
        """The op's inputs, with the moving statistics. `activate` must follow the op."""
        slope = _fused_slope(self.activation)
        return NormSettings(
            scale=self.gamma if self.scale else tf.ones(self.moving_mean.shape),
            offset=self.beta if self.center else tf.zeros(self.moving_mean.shape),
            mean=self.moving_mean,
            variance=self.moving_variance,
            epsilon=self.epsilon,
            negative_slope=1.0 if slope is None else slope,
        )

    def activate(self, features: tf.Tensor) -> tf.Tensor:
        """Applies the activation, unless the op has done so."""
        return self.activation(features) if _fused_slope(self.activation) is None else features

    def call(self, grid: GridLike, training: bool | None = None) -> SparseGrid:
        checked, settings = as_grid(grid), self.op_settings()
        features, learns = checked["features"], bool(training and self.trainable)
        # The op sees one replica's rows, so statistics of all replicas are given to it ready-made.
        is_pooled = learns and self.synchronized and _is_replica()
        if is_pooled:
            mean, variance = moments_across_replicas(features, settings.mean, settings.variance)
            settings = settings._replace(mean=mean, variance=variance)
        output, *used = batch_norm(
            features, **settings._asdict(), training=learns and not is_pooled
        )
        if learns:
            self._move_statistics(used)
        return with_features(checked, self.activate(output))

    def _move_statistics(self, batch: list[tf.Tensor]) -> None:
        for moving, used in zip((self.moving_mean, self.moving_variance), batch, strict=True):
            # For an empty batch the op returns the moving statistics, and this adds exactly 0.
            old = tf.cast(moving, used.dtype)
            moving.assign(old + (used - old) * (1 - self.momentum))

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return {**super().get_config(), "activation": activation, "fused": self.fused}
