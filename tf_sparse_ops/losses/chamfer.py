"""The Chamfer distance between two clouds."""

import math
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import as_tensor
from tf_sparse_ops._ops.points.neighbors import knn
from tf_sparse_ops._ops.points.search_points import finely_placed_points
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.layers.points.masks import keras_mask_of


@serializable
class Chamfer(keras.losses.Loss):
    """The mean distance from each cloud's points to the nearest of the other's, summed both ways.

    The clouds are `[B, P, D]` and `[B, Q, D]`, or one of each. Points that are not finite, or that
    a Keras mask hides, are padding. Each sample gets one loss. That is 0 if both its clouds are
    empty, and infinite if only one is. It computes in float64, which map coordinates need.

    Args:
        squared: Take the mean of the squared distances.

    >>> true, predicted = np.array([[[0.0], [4.0]]]), np.array([[[1.0]]])
    >>> float(tso.losses.Chamfer()(true, predicted))
    3.0
    """

    def __init__(self, squared: bool = False, *, name: str = "chamfer", **kwargs: Any) -> None:
        super().__init__(**{"name": name, "dtype": "float64", **kwargs})
        self.squared = bool(squared)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        clouds = _as_padded(y_true, "y_true"), _as_padded(y_pred, "y_pred")
        return super().__call__(*clouds, sample_weight)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return self._mean_distance(y_true, y_pred) + self._mean_distance(y_pred, y_true)

    def _mean_distance(self, queries: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
        is_real = tf.reduce_all(tf.math.is_finite(queries), -1)
        distances = tf.where(is_real, knn(points, 1, queries=queries)[1][..., 0], 0)
        total = tf.reduce_sum(tf.square(distances) if self.squared else distances, -1)
        return total / tf.maximum(tf.reduce_sum(tf.cast(is_real, total.dtype), -1), 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "squared": self.squared}


def _as_padded(cloud: Any, name: str) -> tf.Tensor:
    """float64, with NaN for padding. It has no Keras mask, which would not fit a sample's loss."""
    if isinstance(cloud, tf.RaggedTensor):
        values = tf.cast(finely_placed_points(cloud), tf.float64)
        return values.to_tensor(math.nan)
    mask = keras_mask_of(cloud)
    values = tf.cast(finely_placed_points(as_tensor(cloud, name)), tf.float64)
    return tf.identity(values) if mask is None else tf.where(mask[..., None], values, math.nan)
