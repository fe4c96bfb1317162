"""Refuses a `tf.function(jit_compile=True)` that needs an op on grids, and names the cure.

XLA's own error is pages long, and does not say what to do. TensorFlow has no public way to ask
whether a trace is for XLA, or to be called when it ends, so this file relies on two details of it.
If either changes, nothing is checked, and the user gets XLA's error.
"""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf

from tf_sparse_ops._graphs.xla_support import ops_that_stop_xla
from tf_sparse_ops._ops.records.index import lacks_xla_kernel


class XlaCannotCompileError(tf.errors.InvalidArgumentError):
    """A trace for XLA needs an op on grids."""


def check_trace_when_it_ends() -> None:
    """Called for each op that is added to a graph. Only a finished trace shows if it is needed."""
    if not any(_jit_flags_of_callers()):
        return
    graph = tf.compat.v1.get_default_graph()
    if not graph.building_function:
        return
    while graph.outer_graph.building_function:
        graph = graph.outer_graph
    if not isinstance(graph.control_outputs, _CheckedControlOutputs):
        graph.control_outputs = _CheckedControlOutputs(graph)


def _jit_flags_of_callers() -> Iterator[bool]:
    """The `jit_compile` of each `tf.function` that this thread is calling, innermost first.

    TensorFlow's own marker for XLA lies on a graph that all threads share. It would blame a
    function that one thread traces while another runs a compiled one.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "__call__":
            caller = frame.f_locals.get("self")
            if isinstance(caller, tf.types.experimental.PolymorphicFunction):
                yield bool(getattr(caller, "_jit_compile", False))
        frame = frame.f_back


class _CheckedControlOutputs(list[tf.Operation]):
    """A graph's list of the ops that must run. Extending it is the last act of a trace."""

    def __init__(self, graph: tf.Graph) -> None:
        super().__init__(graph.control_outputs)
        self._graph = graph

    def extend(self, ops: Iterable[Any]) -> None:
        super().extend(ops)
        self._graph.control_outputs = list(self)
        is_compiled = next(_jit_flags_of_callers(), False)
        op_types = ops_that_stop_xla(self._graph, is_compiled, lacks_xla_kernel)
        if op_types:
            raise XlaCannotCompileError(
                None,
                None,
                "Pass `jit_compile=False` to `tf.function` or `model.compile`. XLA cannot compile "
                "ops on grids, whose sizes depend on the data, and this function needs "
                f"{', '.join(sorted(op_types))}.",
            )
