"""Lets `keras.layers.TimeDistributed` be traced for any number of points.

Where a graph lacks the number of steps, Keras 3.16 runs only as many steps as the batch has
samples. The graphs that this package traces itself must serve clouds of every size.
"""

import contextlib
import contextvars
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

_IS_OUR_TRACE = contextvars.ContextVar("is_our_trace", default=False)


@contextlib.contextmanager
def steps_as_a_batch() -> Iterator[None]:
    token = _IS_OUR_TRACE.set(True)
    try:
        yield
    finally:
        _IS_OUR_TRACE.reset(token)


def call_on_all_steps(
    method: Callable[..., Any], wrapper: keras.Layer, /, *args: Any, **kwargs: Any
) -> Any:
    """Wraps `TimeDistributed.call`, and changes it only within `steps_as_a_batch`."""
    if not _IS_OUR_TRACE.get():
        return method(wrapper, *args, **kwargs)
    return _call_once(wrapper.layer, *args, **kwargs)


def _call_once(
    layer: keras.Layer, inputs: tf.Tensor, training: bool | None = None, mask: Any = None
) -> tf.Tensor:
    def merged(tensor: tf.Tensor) -> tf.Tensor:
        batch, steps, *rest = keras.ops.shape(tensor)
        return tf.reshape(tensor, [batch * steps, *rest])

    options = {"training": training} | ({} if mask is None else {"mask": merged(mask)})
    taken = inspect.signature(layer.call).parameters
    outputs = layer.call(merged(inputs), **{k: v for k, v in options.items() if k in taken})
    return tf.reshape(outputs, [*keras.ops.shape(inputs)[:2], *keras.ops.shape(outputs)[1:]])
