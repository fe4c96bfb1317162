"""Average precision of rotated boxes."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.boxes.rotated_overlaps import rotated_overlaps
from tf_sparse_ops._ops.plumbing.checks import checked_int, checked_share
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, guarded
from tf_sparse_ops.box_forms.labels import Labels, as_box_batch, as_labels, footprints_of
from tf_sparse_ops.layers.base import serializable

_SCORE_BINS = 10_000
_RECALL_LEVELS = 40
_IGNORING_IOU = 0.3


def packed_boxes(boxes: TensorLike, classes: TensorLike, last: TensorLike) -> tf.Tensor:
    """`[B, N, 9]` in float64: each box, its class, and its score or whether it is ignored."""
    columns = [as_floats(values, "classes", tf.float64)[..., None] for values in (classes, last)]
    return tf.concat([as_box_batch(boxes), *columns], -1)


@serializable
class AveragePrecision(keras.metrics.Metric):
    """A detector's average precision over 40 levels of recall, as a mean over the classes.

    It takes the labels and the results of `tso.models.Detector`, and needs no camera. A detection
    claims the labelled box of its class that it overlaps most. The detection is right if their IoU
    is at least the threshold and no better-scored detection claims that box. A detection that is
    not right is left out if its footprint has an IoU above 0.3 with an ignored box. Classes with no
    labelled box are left out of the mean.

    Scores must be from 0 to 1. They are counted in 10,000 steps, so the state has a fixed size and
    adds up over batches and replicas.

    Args:
        classes: The number of classes.
        iou_threshold: Above 0, and at most 1.
        volumes: Compare the boxes in 3-D. By default only their footprints count, as from above.

    >>> car, other = [0, 0, 0, 4, 2, 1.5, 0], [9, 0, 0, 4, 2, 1.5, 0]
    >>> labels = {"boxes": [[car, other]], "classes": [[0, 0]]}
    >>> found = {"boxes": [[car]], "classes": [[0]], "scores": [[0.9]]}
    >>> float(tso.metrics.AveragePrecision(1)(labels, found))
    0.5
    """

    def __init__(
        self, classes: int, iou_threshold: float = 0.5, *, volumes: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**{"name": "average_precision", **kwargs})
        self.classes = checked_int(classes, "classes")
        self.iou_threshold = checked_share(iou_threshold, "iou_threshold")
        if self.iou_threshold == 0:
            raise ValueError("`iou_threshold` must be above 0, or every detection would match.")
        self.volumes = bool(volumes)
        self._direction = "up"  # For callbacks with `mode="auto"`.
        # float32 would stop counting at 2^24.
        zeros = {"initializer": "zeros", "dtype": "float64"}
        self.right = self.add_variable((self.classes, _SCORE_BINS), name="right", **zeros)
        self.wrong = self.add_variable((self.classes, _SCORE_BINS), name="wrong", **zeros)
        self.labelled = self.add_variable((self.classes,), name="labelled", **zeros)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Takes the two dicts, or what `packed_boxes` makes of them, as `fit` must pass."""
        if not isinstance(y_true, Mapping):
            classes = tf.cast(y_true[..., 7], tf.int64)
            y_true = {"boxes": y_true[..., :7], "classes": classes, "ignored": y_true[..., 8]}
        if isinstance(y_pred, Mapping):
            y_pred = packed_boxes(y_pred["boxes"], y_pred["classes"], y_pred["scores"])
        labels = as_labels(y_true, self.classes)
        boxes, classes, scores = y_pred[..., :7], tf.cast(y_pred[..., 7], tf.int64), y_pred[..., 8]
        is_valid = (classes < 0) | ((classes < self.classes) & (scores >= 0) & (scores <= 1))
        message = f"Detections must have `scores` from 0 to 1, and `classes` below {self.classes}."
        scores = guarded(tf.where(classes >= 0, scores, 0), tf.reduce_all(is_valid), message)

        is_one_batch = tf.shape(boxes)[0] == tf.shape(labels.boxes)[0]
        boxes = guarded(
            boxes, is_one_batch, "The labels and the detections must have one batch size."
        )

        is_right, is_excused = self._judge(boxes, classes, scores, labels)
        weight = labels.weights(sample_weight)[:, None]
        steps = tf.minimum(tf.cast(scores * _SCORE_BINS, tf.int64), _SCORE_BINS - 1)
        bins = classes * _SCORE_BINS + steps  # Negative for padding, which the sums leave out.
        for counts, flags in ((self.right, is_right), (self.wrong, ~is_right & ~is_excused)):
            weights = tf.cast(flags, tf.float64) * weight
            sums = tf.math.unsorted_segment_sum(weights, bins, self.classes * _SCORE_BINS)
            counts.assign_add(tf.reshape(sums, counts.shape))
        weights = tf.ones_like(labels.classes, tf.float64) * weight
        self.labelled.assign_add(
            tf.math.unsorted_segment_sum(weights, labels.classes, self.classes)
        )

    def _judge(
        self, boxes: tf.Tensor, classes: tf.Tensor, scores: tf.Tensor, labels: Labels
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For each detection, whether it is right, and whether it lies on an ignored box."""
        from_above = rotated_overlaps(footprints_of(boxes), footprints_of(labels.boxes))
        is_excused = tf.reduce_any((from_above > _IGNORING_IOU) & labels.ignored[:, None], 2)
        ious = rotated_overlaps(boxes, labels.boxes) if self.volumes else from_above
        matches = (classes[..., None] == labels.classes[:, None]) & (ious >= self.iou_threshold)
        claims = _only_the_largest(ious, matches, axis=2)
        wins = _only_the_largest(scores[..., None], claims, axis=1)
        return tf.reduce_any(wins, 2), is_excused

    def per_class(self) -> tf.Tensor:
        """The average precision of each class, or NaN for one with no labelled box.

        >>> tso.metrics.AveragePrecision(2).per_class().numpy().tolist()
        [nan, nan]
        """
        right, wrong = (
            tf.cumsum(counts.value, 1, reverse=True) for counts in (self.right, self.wrong)
        )
        precisions = tf.math.divide_no_nan(right, right + wrong)
        labelled = tf.convert_to_tensor(self.labelled)
        # Sums of sample weights round, which must not put a recall just below its level.
        needed = labelled[:, None] * (np.arange(1.0, _RECALL_LEVELS + 1) - 1e-9)
        reaches = right[:, None] * _RECALL_LEVELS >= needed[..., None]
        best = tf.reduce_max(tf.where(reaches, precisions[:, None], 0), 2)
        return tf.cast(tf.where(labelled > 0, tf.reduce_mean(best, 1), np.nan), self.dtype)

    def result(self) -> tf.Tensor:
        values = self.per_class()
        is_labelled = ~tf.math.is_nan(values)
        total = tf.reduce_sum(tf.where(is_labelled, values, 0))
        return tf.math.divide_no_nan(total, tf.reduce_sum(tf.cast(is_labelled, total.dtype)))

    def get_config(self) -> dict[str, Any]:
        settings = {
            "classes": self.classes,
            "iou_threshold": self.iou_threshold,
            "volumes": self.volumes,
        }
        return {**super().get_config(), **settings}


def _only_the_largest(values: tf.Tensor, flags: tf.Tensor, axis: int) -> tf.Tensor:
    """Along an axis, keeps the one flag with the largest value, which is the first in a tie."""
    flagged = tf.where(flags, values, -1)
    is_largest = flags & (flagged == tf.reduce_max(flagged, axis, keepdims=True))
    return is_largest & (tf.cumsum(tf.cast(is_largest, tf.float32), axis) == 1)
