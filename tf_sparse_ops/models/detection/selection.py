"""From the box that every site proposes, to one box for each object."""

import tensorflow as tf

from tf_sparse_ops._ops.boxes.rotated_overlaps import rotated_overlaps
from tf_sparse_ops.box_forms.labels import footprints_of
from tf_sparse_ops.layers import NMS
from tf_sparse_ops.models.detection.box_code import BoxCode, Proposals

# Proposals that overlap a kept one by more than this are averaged into it.
_VOTING_IOU = 0.5


def select_boxes(sites: Proposals, batch_size: tf.Tensor, nms: NMS) -> dict[str, tf.Tensor]:
    """The detector's result, with boxes in float64."""
    scores = tf.sigmoid(tf.reduce_max(sites.logits, 1))
    classes = tf.argmax(sites.logits, 1)
    columns = sites.code.columns()
    is_candidate = (scores > nms.score_threshold) & tf.reduce_all(tf.math.is_finite(columns), 1)
    batch = _PaddedBatch(sites.sample, is_candidate, batch_size)
    scores, classes, columns = batch.pad(scores), batch.pad(classes), batch.pad(columns)
    footprints = footprints_of(BoxCode.of_columns(columns).boxes())

    kept = nms(footprints, scores, classes)
    is_kept = kept >= 0

    def of_kept(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, tf.maximum(kept, 0), batch_dims=1)

    agrees = rotated_overlaps(of_kept(footprints), footprints) > _VOTING_IOU
    agrees &= of_kept(classes)[:, :, None] == classes[:, None]
    votes = tf.cast(agrees, tf.float64) * tf.square(tf.cast(scores, tf.float64))[:, None]
    means = tf.math.divide_no_nan(votes @ columns, tf.reduce_sum(votes, 2, keepdims=True))
    return {
        "boxes": tf.where(is_kept[..., None], BoxCode.of_columns(means).boxes(), 0),
        "scores": tf.where(is_kept, of_kept(scores), 0),
        "classes": tf.cast(tf.where(is_kept, of_kept(classes), -1), tf.int32),
    }


class _PaddedBatch:
    """Lays the chosen sites of each sample in a row of their own, padded with zeros."""

    def __init__(self, sample: tf.Tensor, is_chosen: tf.Tensor, batch_size: tf.Tensor) -> None:
        self._rows = tf.where(is_chosen)[:, 0]
        sample = tf.gather(sample, self._rows)
        start = tf.searchsorted(sample, sample - 1, side="right", out_type=tf.int64)
        position = tf.range(tf.size(sample, tf.int64)) - start
        self._places = tf.stack([sample, position], 1)
        # Never empty, so that there is always something to gather.
        self._size = [batch_size, tf.maximum(tf.reduce_max(position), 0) + 1]

    def pad(self, values: tf.Tensor) -> tf.Tensor:
        inner = values.shape[1:].as_list()
        zeros = tf.zeros(tf.stack([*self._size, *inner]), values.dtype)
        return tf.tensor_scatter_nd_update(zeros, self._places, tf.gather(values, self._rows))
