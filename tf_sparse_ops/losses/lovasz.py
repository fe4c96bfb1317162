"""The Lovász-softmax loss (Berman, Triki and Blaschko, 2018)."""

from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._ops.arrays.lovasz import lovasz
from tf_sparse_ops._ops.plumbing.tensors import as_tensor, guarded, real_of
from tf_sparse_ops.layers.base import serializable
from tf_sparse_ops.layers.points.masks import keras_mask_of

_ROUNDING = 0.01  # A blend of probabilities in bfloat16 may leave their range by this much.


@serializable
class LovaszSoftmax(keras.losses.Loss):
    """A smooth form of 1 - IoU, averaged over the classes that the batch's labels have.

    Labels are integers `[...]`, and predictions `[..., classes]`. All points of a batch count as
    one set, so the loss is one number. A point with a `sample_weight` of 2 counts as two points,
    and a point with a weight of 0 is left out. The weights get no gradient. A batch with no label
    gives 0.

    Args:
        from_logits: Predictions are logits. Otherwise they are probabilities, and a value outside 0
            to 1 is an error.
        ignore_class: The label of points to leave out, such as padding.
        crossentropy: The weight with which the mean cross-entropy of the same points is added to
            the loss. Most recipes use 1.

    >>> loss = tso.losses.LovaszSoftmax()
    >>> float(loss([0, 0, 1, 1], [[1.0, 0.0], [1.0, 0.0], [1.0, 0.0], [1.0, 0.0]]))
    0.75
    """

    def __init__(
        self,
        from_logits: bool = False,
        ignore_class: int | None = None,
        *,
        crossentropy: float = 0.0,
        name: str = "lovasz_softmax",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.from_logits, self.ignore_class = from_logits, ignore_class
        self.crossentropy = crossentropy

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        # Keras would weigh the result, but here the weights act inside it. They travel with the
        # labels.
        mask = keras_mask_of(y_pred)
        y_pred = tf.cast(as_tensor(y_pred, "y_pred"), self.dtype)
        points = tf.shape(y_pred)[:-1]
        labels = tf.reshape(tf.cast(as_tensor(y_true, "y_true"), self.dtype), points)
        weights = tf.ones_like(labels)
        if sample_weight is not None:
            given = tf.cast(as_tensor(sample_weight, "sample_weight"), self.dtype)
            weights *= _spread(_checked_weights(given), labels)
        if mask is not None:
            weights *= _spread(tf.cast(mask, self.dtype), labels)
        flat = tf.reshape(y_pred, [-1, tf.shape(y_pred)[-1]])
        return super().__call__((tf.reshape(labels, [-1]), tf.reshape(weights, [-1])), flat)

    def call(self, y_true: tuple[tf.Tensor, tf.Tensor], y_pred: tf.Tensor) -> tf.Tensor:
        labels, weights = y_true
        counts = weights != 0
        if self.ignore_class is not None:
            counts &= labels != self.ignore_class
        real, classes = real_of(y_pred.dtype), tf.shape(y_pred)[1]
        labels = _checked_labels(tf.where(counts, labels, 0), classes)
        weights = tf.stop_gradient(tf.cast(tf.where(counts, weights, 0), real))
        # Padding may hold NaN. 1 is both a logit and a probability.
        scores = tf.cast(tf.where(counts[:, None], y_pred, 1), real)
        probabilities = (
            tf.nn.softmax(scores) if self.from_logits else _checked_probabilities(scores)
        )
        loss = lovasz(probabilities, labels, weights)
        if self.crossentropy:
            errors = tf.cast(self._crossentropies(labels, scores), tf.float64)
            shares = tf.cast(weights, tf.float64)
            mean = tf.math.divide_no_nan(tf.reduce_sum(errors * shares), tf.reduce_sum(shares))
            loss += self.crossentropy * tf.cast(mean, real)
        # Keras scales a vector for the number of replicas, but not a scalar.
        return tf.cast(loss, y_pred.dtype)[None]

    def _crossentropies(self, labels: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        truth = tf.one_hot(labels, tf.shape(scores)[1], dtype=scores.dtype)
        if not self.from_logits:
            return keras.ops.categorical_crossentropy(truth, scores)
        # A logit of minus infinity rules its class out, and must not be multiplied by 0.
        return -tf.reduce_sum(tf.where(truth > 0, tf.nn.log_softmax(scores), 0), 1)

    def get_config(self) -> dict[str, Any]:
        own = ("from_logits", "ignore_class", "crossentropy")
        return {**super().get_config(), **{name: getattr(self, name) for name in own}}


def _spread(weights: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Weights for whole samples, or with a last axis of 1, in a shape that fits the labels."""
    if weights.shape.rank > labels.shape.rank:
        return tf.squeeze(weights, -1)
    return weights[(..., *[None] * (labels.shape.rank - weights.shape.rank))]


def _checked_weights(weights: tf.Tensor) -> tf.Tensor:
    flat = tf.reshape(weights, [-1])
    strays = tf.boolean_mask(flat, flat < 0)[:1]
    message = "A `sample_weight` must not be negative. Give 0 to a point to leave it out. One is:"
    return guarded(weights, tf.size(strays) == 0, message, strays)


def _checked_probabilities(scores: tf.Tensor) -> tf.Tensor:
    strays = tf.boolean_mask(scores, (scores < -_ROUNDING) | (scores > 1 + _ROUNDING))[:1]
    message = "Probabilities must be from 0 to 1. For logits, pass `from_logits=True`. One is:"
    return guarded(scores, tf.size(strays) == 0, message, strays)


def _checked_labels(labels: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """As int64."""
    is_class = (labels >= 0) & (labels < tf.cast(classes, labels.dtype))
    strays = tf.boolean_mask(labels, ~(is_class & (labels == tf.floor(labels))))[:1]
    message = "A label must be a class from 0 up or `ignore_class`. The classes, and a stray label:"
    return guarded(tf.cast(labels, tf.int64), tf.size(strays) == 0, message, classes, strays)
