"""Batch norm over the sites of a grid."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.batch_norm import NormSettings, batch_norm, moments_across_replicas
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, with_features
from tf_sparse_ops.layers import revisions
from tf_sparse_ops.layers.base import GridLayer, GridShapes, activated, known_channels, serializable

KERAS_EPSILON = 1e-3  # The default of all its norms.
_TIED_EPSILON = "epsilon"  # In a weights file, so it can never change.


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
        epsilon: Added to the variance. By default it is Keras's 1e-3, and `load_state_dict` asks
            for the epsilon that the weights were trained with.
        synchronized: In training, take the statistics over the sites of all replicas together.

    >>> norm = tso.layers.BatchNormalization(activation="relu", momentum=0.9)
    >>> norm(tso.layers.GridInput(32, 3))["features"].shape
    (None, 32)
    """

    epsilon: float

    def __init__(
        self, *, activation: Any = None, epsilon: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(epsilon=KERAS_EPSILON if epsilon is None else epsilon, **kwargs)
        if self.axis not in (-1, 1):
            raise ValueError(f"`axis` must be -1, a grid's channels, but is {self.axis}.")
        if self.renorm:
            raise ValueError("`renorm=True` is not supported on grids.")
        self.activation = keras.activations.get(activation)
        self.is_epsilon_stated = epsilon is not None
        self.is_epsilon_tied = False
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
        is_fused = _fused_slope(self.activation) is not None
        return features if is_fused else activated(self.activation, features)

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

    def tie_epsilon_to_weights(self, epsilon: float) -> None:
        """Sets it, and has it saved and loaded with the weights.

        A network's constructor makes its layers anew, so this layer's config would not keep it.
        """
        if epsilon != self.epsilon:
            revisions.note_one()
        self.epsilon = epsilon
        self.is_epsilon_stated = self.is_epsilon_tied = True

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        if self.is_epsilon_tied:
            store[_TIED_EPSILON] = np.array(self.epsilon, np.float64)

    def load_own_variables(self, store: Any) -> None:
        names = list(store.keys())
        super().load_own_variables({name: store[name] for name in names if name != _TIED_EPSILON})
        if _TIED_EPSILON in names:
            self.tie_epsilon_to_weights(float(np.asarray(store[_TIED_EPSILON])))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "activation": keras.activations.serialize(self.activation)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "BatchNormalization":
        # Files from 0.2.0 and 0.3.0 have `fused`, which never changed a result.
        layer = super().from_config({key: config[key] for key in config if key != "fused"})
        # A config has an epsilon even if nobody chose one.
        layer.is_epsilon_stated = layer.epsilon != KERAS_EPSILON
        return layer
