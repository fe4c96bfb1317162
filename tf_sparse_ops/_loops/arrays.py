"""Turns arrays into a `tf.data.Dataset`, whose float64 Keras does not round."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_DEFAULT_BATCH_SIZE = 32  # Keras's.


def are_arrays(data: Any) -> bool:
    """Whether `data` is a nest of arrays with equally many samples. Keras deals with all else."""
    arrays = [leaf for leaf in keras.tree.flatten(data) if leaf is not None]
    if not all(map(_is_array, arrays)):
        return False
    return len({array.shape[0] for array in arrays}) == 1 and arrays[0].shape[0] > 0


def _is_array(value: Any) -> bool:
    is_known = tf.is_tensor(value) or hasattr(value, "__array__")
    return is_known and len(getattr(value, "shape", ())) > 0


def has_dtype(arrays: Any, name: str) -> bool:
    """Whether a nest has an array of that dtype."""
    return any(
        (array if tf.is_tensor(array) else np.asarray(array[:0])).dtype.name == name
        for array in keras.tree.flatten(arrays)
        if array is not None
    )


def as_samples(x: Any, y: Any = None, sample_weight: Any = None) -> tf.data.Dataset:
    """A dataset of single samples. Only inputs and labels stay in float64."""
    x, y = _as_tensors((x, y), kept=tf.float64)
    data = keras.utils.pack_x_y_sample_weight(x, y, _as_tensors(sample_weight, kept=None))
    return tf.data.Dataset.from_tensor_slices(data)


def _as_tensors(arrays: Any, kept: tf.DType | None) -> Any:
    """Floats other than `kept` become Keras's default type, as they do in its own loops."""

    def converted(array: Any) -> Any:
        if array is None:
            return None
        tensor = array if tf.is_tensor(array) else tf.convert_to_tensor(np.asarray(array))
        is_cast = tensor.dtype.is_floating and tensor.dtype is not kept
        return tf.cast(tensor, keras.config.floatx()) if is_cast else tensor

    return keras.tree.map_structure(converted, keras.tree.lists_to_tuples(arrays))


def split(samples: tf.data.Dataset, share: float) -> tuple[tf.data.Dataset, tf.data.Dataset]:
    """As Keras's `validation_split`: the last `share` of the samples are for validation."""
    count = math.floor(len(samples) * (1 - share))
    if not 0 < count < len(samples):
        raise ValueError(
            f"`validation_split={share}` must leave samples both to train and to validate on, but "
            f"there are only {len(samples)}."
        )
    return samples.take(count), samples.skip(count)


def in_batches(
    samples: tf.data.Dataset, batch_size: int | None, steps: int | None, shuffle: bool = False
) -> tf.data.Dataset:
    if not batch_size:
        batch_size = math.ceil(len(samples) / steps) if steps else _DEFAULT_BATCH_SIZE
    if shuffle:
        samples = samples.shuffle(len(samples))
    return samples.batch(batch_size).prefetch(1)
