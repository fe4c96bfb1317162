"""The Chamfer distance between two clouds."""

import math
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import as_tensor
from tf_sparse_ops._ops.points.gather_points import gather_points
from tf_sparse_ops._ops.points.neighbors import knn
from tf_sparse_ops._ops.points.search_points import finely_placed_points
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.layers.points.masks import keras_mask_of


@serializable
class Chamfer(keras.losses.Loss):
    """The mean distance from each cloud's points to the nearest of the other's, summed both ways.

    The clouds are `[B, P, D]` and `[B, Q, D]`, or one of each. Points that are not finite, or that
    a Keras mask hides, are padding. Each sample gets one loss. That is 0 if both its clouds are
    empty, and infinite if only one is. It computes in float64, which map coordinates need, and
    refuses points in a half type.

    Args:
        squared: Take the mean of the squared distances.

    >>> true, predicted = np.array([[[0.0], [4.0]]]), np.array([[[1.0]]])
    >>> float(tso.losses.Chamfer()(true, predicted))
    3.0
    """

    def __init__(self, squared: bool = False, *, name: str = "chamfer", **kwargs: Any) -> None:
        if kwargs.pop("dtype", None) not in (None, "float64", tf.float64):
            raise ValueError("`Chamfer` computes in float64, so leave out its `dtype`.")
        super().__init__(name=name, dtype="float64", **kwargs)
        self.squared = bool(squared)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        true = finely_placed_points(_as_padded(y_true, "y_true"))
        # An untrained model may put all its points in one place, so their spacing says nothing.
        predicted = finely_placed_points(_as_padded(y_pred, "y_pred"), among=true)
        clouds = [tf.cast(cloud, tf.float64) for cloud in (true, predicted)]
        if sample_weight is not None:  # 0 times an infinite loss would be NaN.
            weights = tf.reshape(sample_weight, [-1, 1, 1][-(true.shape.rank or 3) :])
            clouds = [tf.where(tf.not_equal(weights, 0), cloud, math.nan) for cloud in clouds]
        return super().__call__(*clouds, sample_weight)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return self._mean_distance(y_true, y_pred) + self._mean_distance(y_pred, y_true)

    def _mean_distance(self, queries: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
        nearest, distances = knn(points, 1, queries=queries)
        if self.squared:
            # The square of a distance would lose its second derivative where that distance is 0.
            steps = queries - gather_points(points, nearest[..., 0])
            squares = tf.reduce_sum(tf.square(tf.where(nearest >= 0, steps, 0)), -1, keepdims=True)
            distances = tf.where(nearest >= 0, squares, math.inf)
        is_real = tf.reduce_all(tf.math.is_finite(queries), -1)
        total = tf.reduce_sum(tf.where(is_real, distances[..., 0], 0), -1)
        return total / tf.maximum(tf.reduce_sum(tf.cast(is_real, total.dtype), -1), 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "squared": self.squared}


def _as_padded(cloud: Any, name: str) -> tf.Tensor:
    """With NaN for padding. It has no Keras mask, which would not fit a sample's loss."""
    mask = keras_mask_of(cloud)
    values = cloud if isinstance(cloud, tf.RaggedTensor) else as_tensor(cloud, name)
    if values.dtype in (tf.float16, tf.bfloat16):
        raise TypeError(
            f"`{name}` is {values.dtype.name}, which has already rounded the points. Under mixed "
            "precision, give the layers that make them a `dtype` of float32 or float64."
        )
    values = values if values.dtype == tf.float32 else tf.cast(values, tf.float64)
    if isinstance(values, tf.RaggedTensor):
        return values.to_tensor(math.nan)
    return tf.identity(values) if mask is None else tf.where(mask[..., None], values, math.nan)
