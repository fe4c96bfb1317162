"""Hands Keras's loops their data in a form that they do not spoil."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._loops import arrays
from tf_sparse_ops._loops.arguments import Call
from tf_sparse_ops._loops.class_weights import WeightedPyDataset, point_weigher
from tf_sparse_ops._loops.recognition import (
    calls_our_ops,
    has_code_of_its_own,
    has_our_parts,
    takes_float64,
)

Method = Callable[..., Any]
Data = tuple[Any, Any, Any]  # Inputs, labels and sample weights.


def fit(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(method, model, *args, **kwargs)
    data, validation = _data_of(call), call["validation_data"]
    validation_sizes = call["validation_batch_size"] or call["batch_size"], call["validation_steps"]

    weigher = _weigher(model, data, call["class_weight"])
    if _needs_dataset(model, data) or (weigher is not None and arrays.are_arrays(data)):
        samples = arrays.as_samples(*data)
        if call["validation_split"] and validation is None:
            samples, held_out = arrays.split(samples, call["validation_split"])
            validation = arrays.in_batches(held_out, *validation_sizes)
        sizes = call["batch_size"], call["steps_per_epoch"]
        batches = arrays.in_batches(
            samples, *sizes, shuffle=call["shuffle"] not in (False, "batch")
        )
        call.update(x=batches, y=None, sample_weight=None, shuffle=False)

    if weigher is not None and isinstance(call["x"], tf.data.Dataset):
        call.update(x=_mapped(call["x"], weigher), class_weight=None)
    elif weigher is not None:
        call.update(x=WeightedPyDataset(call["x"], weigher), class_weight=None)

    if isinstance(validation, list | tuple):
        held_out = keras.utils.unpack_x_y_sample_weight(validation)
        if _needs_dataset(model, held_out):
            validation = arrays.in_batches(arrays.as_samples(*held_out), *validation_sizes)
    call.update(x=_for_replicas(model, call["x"]), validation_data=_for_replicas(model, validation))
    return call.run()


def evaluate_or_predict(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(method, model, *args, **kwargs)
    data = _data_of(call)
    if _needs_dataset(model, data):
        batches = arrays.in_batches(arrays.as_samples(*data), call["batch_size"], call["steps"])
        call.update(x=batches, y=None, sample_weight=None)
    call.update(x=_for_replicas(model, call["x"]))
    return call.run()


def train_on_batch(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(method, model, *args, **kwargs)
    data = _data_of(call)
    if call["class_weight"]:
        weigher = point_weigher(model, _spec_of(data), call["class_weight"])
        if weigher is not None:
            call.update(sample_weight=weigher(data)[2], class_weight=None)
    return call.run()


def _data_of(call: Call) -> Data:
    return call["x"], call["y"], call["sample_weight"]


def _needs_dataset(model: keras.Model, data: Data) -> bool:
    """Whether these are arrays for a model of ours, which Keras would round or fail on."""
    if not arrays.are_arrays(data):
        return False
    x, y, _ = data
    if _has_replicas(model) and arrays.has_dtype(y, "bool") and has_our_parts(model):
        return True
    if not arrays.has_dtype((x, y), "float64"):
        return False
    if has_our_parts(model):
        return True
    return takes_float64(model) and has_code_of_its_own(model) and calls_our_ops(model, _spec_of(x))


def _weigher(model: keras.Model, data: Data, class_weight: Any) -> Any:
    if not class_weight or not has_code_of_its_own(model):
        return None
    x = data[0]
    if isinstance(x, tf.data.Dataset):
        return point_weigher(model, x.element_spec, class_weight)
    if isinstance(x, keras.utils.PyDataset):
        return point_weigher(model, _spec_of(x[0]), class_weight)
    return point_weigher(model, _spec_of(data), class_weight) if arrays.are_arrays(data) else None


def _spec_of(batch: Any) -> Any:
    def spec(array: Any) -> Any:
        if array is None:
            return None
        if tf.is_tensor(array):
            return tf.type_spec_from_value(array)
        return tf.TensorSpec(np.shape(array), np.asarray(array).dtype)

    return keras.tree.map_structure(spec, batch)


def _has_replicas(model: keras.Model) -> bool:
    return model.distribute_strategy.num_replicas_in_sync > 1


def _for_replicas(model: keras.Model, batches: Any) -> Any:
    """Keras learns the shapes from the mean of the replicas' first batch, and bool has no mean."""
    if not isinstance(batches, tf.data.Dataset) or not _has_replicas(model):
        return batches
    spec = batches.element_spec
    labels = keras.tree.flatten(spec[1:2]) if isinstance(spec, tuple) else []
    if all(label.dtype != tf.bool for label in labels) or not has_our_parts(model):
        return batches

    def as_number(label: tf.Tensor) -> tf.Tensor:
        return tf.cast(label, keras.config.floatx()) if label.dtype == tf.bool else label

    return _mapped(batches, lambda b: (b[0], keras.tree.map_structure(as_number, b[1]), *b[2:]))


def _mapped(batches: tf.data.Dataset, function: Callable[[Any], Any]) -> tf.data.Dataset:
    return batches.map(tf.autograph.experimental.do_not_convert(lambda *batch: function(batch)))
