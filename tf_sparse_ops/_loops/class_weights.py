"""`class_weight` for a label at each point. Keras would take a cloud's labels for a one-hot row."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._loops.recognition import has_code_of_its_own, has_our_parts, trace

Weigher = Callable[[Any], tuple[Any, Any, tf.Tensor]]


def point_weigher(
    model: keras.Model, batch_spec: Any, class_weight: Mapping[int, float]
) -> Weigher | None:
    """A function that adds to a batch each point's weight, or `None` if Keras's own way is right.

    Args:
        batch_spec: The `tf.TypeSpec`s of a batch.
    """
    x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(batch_spec)
    if sample_weight is not None or not isinstance(y, tf.TensorSpec) or y.shape.rank in (0, 1):
        return None
    if not has_code_of_its_own(model):
        return None
    has_our_ops, output = trace(model, x)
    if not has_our_ops and not has_our_parts(model):
        return None
    if isinstance(output, tf.Tensor) and output.shape.rank == 2:
        # It may be `[B, P]`. Only an open number of points tells that from `[B, classes]`.
        opened = trace(model, keras.tree.map_structure(_with_any_point_count, x)).outputs
        output = output if opened is None else opened
    if not isinstance(output, tf.Tensor) or None in (y.shape.rank, output.shape[-1]):
        raise ValueError(
            f"`class_weight` needs {model.name} to give one output whose last axis is a known "
            "number of classes. Otherwise give each point its weight in `sample_weight`."
        )
    if output.shape.rank < 3:  # It has a row for each sample or site, as Keras expects.
        return None
    has_class_axis = y.shape.rank == output.shape.rank

    def weighted(batch: Any) -> tuple[Any, Any, tf.Tensor]:
        inputs, labels, _ = keras.utils.unpack_x_y_sample_weight(batch)
        return inputs, labels, _weights(_classes(labels, has_class_axis), class_weight)

    return weighted


def _with_any_point_count(spec: Any) -> Any:
    if not isinstance(spec, tf.TensorSpec) or spec.shape.rank != 3:
        return spec
    return tf.TensorSpec([None, None, spec.shape[-1]], spec.dtype)


def _classes(labels: Any, has_class_axis: bool) -> tf.Tensor:
    """From `[B, P]`, `[B, P, 1]` or one-hot `[B, P, C]`, in which a row of zeros is padding."""
    labels = tf.cast(labels, tf.float32)
    if not has_class_axis:
        return tf.round(labels)
    if labels.shape[-1] == 1:
        return tf.round(labels[..., 0])
    return tf.where(tf.reduce_any(labels > 0, -1), tf.cast(tf.argmax(labels, -1), tf.float32), -1)


def _weights(classes: tf.Tensor, class_weight: Mapping[int, float]) -> tf.Tensor:
    """A class that is not listed weighs 1, as in Keras. A negative label is padding."""
    weights = tf.cast(classes >= 0, keras.config.floatx())
    for label, weight in class_weight.items():
        weights = tf.where(classes == int(label), float(weight), weights)
    return weights


class WeightedPyDataset(keras.utils.PyDataset):
    """Another `PyDataset`, with a weight for each point."""

    def __init__(self, batches: keras.utils.PyDataset, weigher: Weigher) -> None:
        super().__init__(batches.workers, batches.use_multiprocessing, batches.max_queue_size)
        self._batches, self._weigher = batches, weigher

    @property
    def num_batches(self) -> int | None:
        return self._batches.num_batches

    def __getitem__(self, index: int) -> Any:
        return self._weigher(self._batches[index])

    def on_epoch_begin(self) -> None:
        self._batches.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self._batches.on_epoch_end()
