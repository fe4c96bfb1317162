"""Lets `keras.layers.TimeDistributed` be traced for any number of points.

Where a graph lacks the number of steps, Keras 3.16 runs only as many steps as the batch has
samples. Tiles differ in size, and share one graph. Keras has no hook for this, so while that graph
is traced, each such layer of the model gets another `call`.
"""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops.layers.nesting import all_layers


@contextlib.contextmanager
def steps_as_a_batch(model: keras.Model) -> Iterator[None]:
    wrappers = {
        layer
        for layer in all_layers(model)
        if type(layer).call is keras.layers.TimeDistributed.call and "call" not in vars(layer)
    }
    for wrapper in wrappers:
        vars(wrapper)["call"] = functools.partial(_call_on_all_steps, wrapper.layer)
    try:
        yield
    finally:
        for wrapper in wrappers:
            del vars(wrapper)["call"]


def _call_on_all_steps(
    layer: keras.Layer, inputs: tf.Tensor, training: bool | None = None, mask: Any = None
) -> tf.Tensor:
    def merged(tensor: tf.Tensor) -> tf.Tensor:
        batch, steps, *rest = keras.ops.shape(tensor)
        return tf.reshape(tensor, [batch * steps, *rest])

    options = {"training": training} | ({} if mask is None else {"mask": merged(mask)})
    taken = inspect.signature(layer.call).parameters
    outputs = layer.call(merged(inputs), **{k: v for k, v in options.items() if k in taken})
    return tf.reshape(outputs, [*keras.ops.shape(inputs)[:2], *keras.ops.shape(outputs)[1:]])
