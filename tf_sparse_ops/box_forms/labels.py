"""The labelled boxes of a padded batch, as the detector's loss and the metric read them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import are_boxes, finely_placed
from tf_sparse_ops._ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    as_integers,
    as_tensor,
    guarded,
)


def footprints_of(boxes: tf.Tensor) -> tf.Tensor:
    """From `[..., 7]` to `[..., 5]`."""
    return tf.concat([boxes[..., 0:2], boxes[..., 3:5], boxes[..., 6:]], -1)


class Labels(NamedTuple):
    boxes: tf.Tensor  # [B, N, 7] in float64, with zeros for padding.
    classes: tf.Tensor  # [B, N] in int64, with -1 for padding and for an ignored box.
    ignored: tf.Tensor  # [B, N]

    def weights(self, sample_weight: TensorLike | None) -> tf.Tensor:
        """`[B]` in float64, from `None`, one number, or one for each sample."""
        if isinstance(sample_weight, Mapping):  # Keras copies an array to each entry of the labels.
            sample_weight = sample_weight["boxes"]
        given = as_floats(
            1 if sample_weight is None else sample_weight, "sample_weight", tf.float64
        )
        return tf.broadcast_to(tf.reshape(given, [-1]), tf.shape(self.boxes)[:1])


def as_box_batch(boxes: TensorLike) -> tf.Tensor:
    """`[B, N, 7]` in float64. A list of empty lists is a batch with no boxes."""
    tensor = as_floats(finely_placed(boxes), "boxes", tf.float64)
    if tensor.shape.rank == 2 and tensor.shape[1] == 0:
        tensor = tf.zeros([tf.shape(tensor)[0], 0, 7], tf.float64)
    if not tensor.shape.is_compatible_with([None, None, 7]):
        raise ValueError(f"`boxes` must have shape [batch, boxes, 7], but has {tensor.shape}.")
    return tf.ensure_shape(tensor, [None, None, 7])


def _as_classes(classes: TensorLike) -> tf.Tensor:
    """Floats must be whole. Keras passes those under a strategy, as do text files."""
    tensor = as_tensor(classes, "classes")
    if not tensor.dtype.is_floating:
        return as_integers(tensor, "classes")
    are_whole = tf.reduce_all(tf.math.is_finite(tensor) & (tensor == tf.round(tensor)))
    return tf.cast(guarded(tensor, are_whole, "`classes` must be integers."), tf.int64)


def as_labels(labels: Any, class_count: int) -> Labels:
    """From a dict of `boxes`, `classes` and perhaps `ignored`.

    Padding is a box of a negative class, unless it is ignored, or any box that has no volume or is
    not finite.
    """
    if not isinstance(labels, Mapping) or not {"boxes", "classes"} <= set(labels):
        given = sorted(labels) if isinstance(labels, Mapping) else type(labels).__name__
        raise ValueError(
            "The labels must be a dict of `boxes` [batch, boxes, 7] and `classes` [batch, boxes], "
            f"but got {given}."
        )
    boxes = as_box_batch(labels["boxes"])
    classes = _as_classes(labels["classes"])
    ignored = tf.zeros_like(classes, tf.bool)
    if "ignored" in labels:
        ignored = tf.cast(as_tensor(labels["ignored"], "ignored"), tf.bool)
    for name, tensor in (("classes", classes), ("ignored", ignored)):
        if not tensor.shape.is_compatible_with(boxes.shape[:-1]):
            raise ValueError(
                f"`{name}` must have an entry for each of the `boxes` {boxes.shape}, but has shape "
                f"{tensor.shape}."
            )

    is_box = are_boxes(boxes) & (ignored | (classes >= 0))
    classes = tf.where(is_box & ~ignored, classes, -1)
    highest = tf.reduce_max(classes)
    message = f"`classes` must be below {class_count}, the number of classes, but one is:"
    classes = guarded(classes, highest < class_count, message, highest)
    return Labels(tf.where(is_box[..., None], boxes, 0), classes, is_box & ignored)
