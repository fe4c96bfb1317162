"""Looks back through a graph, at what a tensor was made from."""

from collections.abc import Callable, Iterator

import tensorflow as tf

# Each row of their result comes from the same row of their inputs.
ELEMENTWISE = frozenset(
    [
        "AddV2",
        "Cast",
        "EnsureShape",
        "Identity",
        "Mul",
        "Neg",
        "RealDiv",
        "SelectV2",
        "StopGradient",
        "Sub",
    ]
)


def ancestors(tensor: tf.Tensor, passes: Callable[[tf.Operation], bool]) -> Iterator[tf.Tensor]:
    """The tensor, and the inputs of each op on the way back that `passes`."""
    pending, seen = [tensor], {tensor.name}
    while pending:
        current = pending.pop()
        yield current
        for earlier in current.op.inputs if passes(current.op) else ():
            if earlier.name not in seen:
                seen.add(earlier.name)
                pending.append(earlier)


def depends_on_a_variable(tensor: tf.Tensor) -> bool:
    return any(earlier.dtype == tf.resource for earlier in ancestors(tensor, lambda op: True))


def float64_sources(tensor: tf.Tensor) -> list[tf.Tensor]:
    """The float64 tensors, shaped like this one, that were rounded to float32 on the way to it.

    Keras does that unasked at the entrance of a layer, a model or a loss. An eager tensor keeps no
    record of it.
    """
    if not tf.is_symbolic_tensor(tensor) or tensor.shape.rank is None:
        return []
    return [
        earlier.op.inputs[0]
        for earlier in ancestors(tensor, lambda op: op.type in ELEMENTWISE)
        if earlier.op.type == "Cast"
        and (earlier.op.inputs[0].dtype, earlier.dtype) == (tf.float64, tf.float32)
        and earlier.shape.rank == tensor.shape.rank
        and earlier.shape[-1:] == tensor.shape[-1:]
    ]


def rounding_errors(source: tf.Tensor) -> tf.Tensor:
    """How far float32 moves each value, or 0 for one that is not finite."""
    errors = tf.abs(tf.cast(tf.cast(source, tf.float32), tf.float64) - source)
    return tf.where(tf.math.is_finite(errors), errors, 0)
