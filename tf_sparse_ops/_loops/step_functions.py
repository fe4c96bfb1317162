"""Keeps the functions that Keras traces for its steps fit to run.

`compile()` turns XLA on if it sees a GPU and no layer objects. It cannot ask a layer that `build`
has yet to make, or a function, a loss or a loaded SavedModel. So a step is looked at between its
trace and its first run. Any model is traced only as often as Keras would trace it.
"""

import itertools
import weakref
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._graphs.xla_support import our_op_types
from tf_sparse_ops._loops.recognition import has_our_parts
from tf_sparse_ops._ops.plumbing.xla_error import XlaCannotCompileError
from tf_sparse_ops._ops.records.index import lacks_xla_kernel
from tf_sparse_ops.layers import revisions
from tf_sparse_ops.layers.grids.int8_weights import has_int8_layers

Method = Callable[..., Any]

# The count of revisions when each model's functions were last known to be current.
_REVISIONS_SEEN: weakref.WeakKeyDictionary[keras.Model, int] = weakref.WeakKeyDictionary()


def load_weights(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
    """A model that int8 weights have just made one for inference is frozen, as by `quantize`."""
    was_int8 = has_int8_layers(model)
    result = method(model, *args, **kwargs)
    if not was_int8 and has_int8_layers(model):
        model.trainable = False
    return result


def rematerialized_call(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
    """Keras would compute a Functional model again as if at inference. Its layers still can be."""
    if isinstance(model, keras.Function | keras.Sequential) and has_our_parts(model):
        return args[0]
    return method(model, *args, **kwargs)


def maker(attribute: str) -> Method:
    """The wrapper of the method that makes the step function in this attribute of a model."""

    def make(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
        _forget_stale_traces(model)
        before = getattr(model, attribute)
        result = method(model, *args, **kwargs)
        if getattr(model, attribute) is not before and not model.run_eagerly and model.jit_compile:
            setattr(model, attribute, _with_fallback(model, attribute, method))
        return result

    return make


def _forget_stale_traces(model: keras.Model) -> None:
    if _REVISIONS_SEEN.get(model, 0) == revisions.count():
        return
    _REVISIONS_SEEN[model] = revisions.count()
    if has_our_parts(model):
        model.train_function = model.test_function = model.predict_function = None


def _with_fallback(model: keras.Model, attribute: str, make: Method) -> Method:
    """Stands in for the step function that was just made, until its first call."""
    function, is_checked = getattr(model, attribute), False

    @tf.autograph.experimental.do_not_convert
    def checked(data: Any) -> Any:
        nonlocal function, is_checked
        if is_checked:
            return function(data)
        holder = getattr(model, attribute)
        if attribute == "predict_function":
            needs_fallback = _needs_fallback(function, data)
        else:
            batch, data = _peek(model, data)
            step = tf.function(lambda batch: function([batch]), autograph=False)
            needs_fallback = _needs_fallback(step, batch)
        if needs_fallback:
            tf.get_logger().warning(
                "XLA cannot compile the ops on grids in %s, so it runs with `jit_compile=False`.",
                model.name,
            )
            model.jit_compile = False
            make(model, force=True)
            function = getattr(model, attribute)
        is_checked = True
        # A subclass may have wrapped this function in one of its own.
        setattr(model, attribute, function if holder is checked else holder)
        return function(data)

    return checked


def _peek(model: keras.Model, batches: Any) -> tuple[Any, Any]:
    """What Keras will trace the step for, and an iterator that still has every batch."""
    if model.steps_per_execution > 1 and hasattr(batches, "element_spec"):
        return batches.element_spec, batches
    batch = next(batches)
    return batch, itertools.chain([batch], batches)


def _needs_fallback(function: Any, data: Any) -> bool:
    """Tracing builds the model, but runs no step. The first call reuses the trace."""
    try:
        graph = function.get_concrete_function(data).graph
    except XlaCannotCompileError:
        return True
    return any(map(lacks_xla_kernel, our_op_types(graph)))
