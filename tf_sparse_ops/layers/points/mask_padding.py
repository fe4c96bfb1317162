"""A Keras mask for the points that pad a batch."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops.layers.base import ExactLayer, Shape, serializable


@serializable
class MaskPadding(ExactLayer):
    """Marks the padding of a batch, for the per-point layers in front of `Voxelize`.

    Called on points `[B, P, D]` and features `[B, P, C]`, it returns the features with a Keras mask
    that is false where a point is not finite. `Dense` hands the mask on, and Keras's
    `BatchNormalization` leaves masked points out of its statistics. The features of masked points
    become 0, so that a NaN there cannot reach a gradient. If you pass no features, the points also
    serve as the features.

    >>> points = np.array([[[0.5, 1.0], [np.nan, np.nan]]])
    >>> tso.layers.MaskPadding()(points, np.float32([[[3], [np.nan]]])).numpy().tolist()
    [[[3.0], [0.0]]]
    """

    def compute_output_shape(
        self, points_shape: Shape, features_shape: Shape | None = None
    ) -> Shape:
        return points_shape if features_shape is None else features_shape

    def compute_mask(self, points: Any, previous_mask: Any = None) -> Any:
        is_real = keras.ops.all(keras.ops.isfinite(points), axis=-1)
        return is_real if previous_mask is None else keras.ops.logical_and(is_real, previous_mask)

    def call(self, points: tf.Tensor, features: tf.Tensor | None = None) -> tf.Tensor:
        if features is None:
            features = points
        if not features.shape[:-1].is_compatible_with(points.shape[:-1]):
            raise ValueError(
                f"`features` must have a row of channels for each point of {points.shape}, but has "
                f"shape {features.shape}."
            )
        return tf.where(self.compute_mask(points)[..., None], features, tf.zeros_like(features))
