"""Runs a Keras step without XLA if its trace turns out to hold an op on grids.

`compile()` turns XLA on if it sees a GPU and no layer objects. It cannot ask a layer that `build`
has yet to make, or a function, a loss or a loaded SavedModel. For those, this package's code first
runs inside the compiled step, if at all, and Keras offers no hook between tracing a step and
running it. So this file adds one to `keras.Model`. A model without ops on grids still runs the
function that Keras made for it, and is traced no more often.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops.ops.plumbing.xla_support import holds_op_without_xla_kernel

Step = Callable[[Any], Any]


def install() -> None:
    """Overrides the one method through which Keras passes its train, test and predict steps.

    That method is private. If Keras stops calling it, users get the error of `xla_error.py`.
    """

    def prepare_step(model: keras.Model, step: Step) -> Step:
        if isinstance(step, tf.types.experimental.PolymorphicFunction) and model.jit_compile:
            step = _with_fallback(model, step)
        return super(keras.Model, model)._autoconvert_optionals(step)

    keras.Model._autoconvert_optionals = prepare_step


def _with_fallback(model: keras.Model, compiled_step: Any) -> Step:
    chosen_step: Step | None = None

    @tf.autograph.experimental.do_not_convert
    def step(data: Any) -> Any:
        nonlocal chosen_step
        if chosen_step is None:
            chosen_step = _choose_step(model, compiled_step, data)
        return chosen_step(data)

    return step


def _choose_step(model: keras.Model, compiled_step: Any, data: Any) -> Step:
    # Tracing builds the model, but runs no step. The first call reuses the trace.
    if not holds_op_without_xla_kernel(compiled_step.get_concrete_function(data).graph):
        return compiled_step
    tf.get_logger().warning(
        "XLA cannot compile the ops on grids in %s, so it runs with `jit_compile=False`.",
        model.name,
    )
    model.jit_compile = False
    return tf.function(compiled_step.python_function, reduce_retracing=True, jit_compile=False)
