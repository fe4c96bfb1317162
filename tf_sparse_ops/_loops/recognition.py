"""Tells the models that use this package from those that Keras must be left to run alone."""

import contextlib
import weakref
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_sparse_ops._graphs.xla_support import our_op_types
from tf_sparse_ops.layers.nesting import all_layers

_CALLS_OUR_OPS: weakref.WeakKeyDictionary[keras.Model, bool] = weakref.WeakKeyDictionary()


def losses_of(model: keras.Model) -> list[Any]:
    """What `compile` was given."""
    return keras.tree.flatten(getattr(model, "loss", None))


def has_our_parts(model: keras.Model) -> bool:
    """Whether one of its layers or losses is ours. This runs none of the model's code."""
    parts = [*all_layers(model), *losses_of(model)]
    kinds = {kind for part in parts for kind in type(part).__mro__}
    return any(kind.__module__.startswith("tf_sparse_ops.") for kind in kinds)


def has_code_of_its_own(model: keras.Model) -> bool:
    """Such code may call our functions, or make our layers when it is built."""
    return any(
        isinstance(layer, keras.layers.Lambda | keras.layers.TFSMLayer)
        or not type(layer).__module__.startswith("keras.")
        for layer in all_layers(model)
    )


def takes_float64(model: keras.Model) -> bool:
    """Whether float64 gets past the model's entrance in a direct call."""
    if isinstance(model, keras.Function):
        return any(tensor.dtype == "float64" for tensor in model.inputs)
    return not model.autocast or model.input_dtype == "float64"


def calls_our_ops(model: keras.Model, input_spec: Any) -> bool:
    """Traces the model, the first time that it is asked."""
    if model not in _CALLS_OUR_OPS:
        _CALLS_OUR_OPS[model] = trace(model, input_spec).has_our_ops
    return _CALLS_OUR_OPS[model]


class Trace(NamedTuple):
    has_our_ops: bool
    outputs: Any  # Symbolic tensors, or None if the model cannot be traced.


def trace(model: keras.Model, input_spec: Any) -> Trace:
    """Builds the model if need be, and runs nothing."""
    graphs, outputs = [], []

    def call(inputs: Any) -> None:
        graphs.append(tf.compat.v1.get_default_graph())
        outputs.append(model(inputs, training=False))

    # A model may run only eagerly. Any other fault is for Keras's own loop to report.
    with contextlib.suppress(Exception), model.distribute_strategy.scope():
        tf.function(call, autograph=False).get_concrete_function(input_spec)
    return Trace(any(map(our_op_types, graphs)), outputs[-1] if outputs else None)
