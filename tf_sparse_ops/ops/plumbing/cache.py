"""Remembers what was derived from a tensor, on that tensor, so that the two die together."""

from collections.abc import Hashable
from typing import Any

import tensorflow as tf


def memo_of(tensor: tf.Tensor) -> dict[Hashable, Any]:
    """The tensor's notes, or a throwaway dict if it comes from outside the current context.

    A result made inside a `cond`, a `while_loop` or a trace cannot be used outside it. Such work
    is simply repeated, and Grappler merges the identical ops.
    """
    if tf.is_symbolic_tensor(tensor):
        is_local = tensor.graph is tf.compat.v1.get_default_graph()
    else:
        is_local = tf.executing_eagerly()
    return vars(tensor).setdefault("_tf_sparse_ops_memo", {}) if is_local else {}


def shape_key(shape: tf.Tensor) -> Hashable:
    """Stands for a grid's `shape` in a key: its value where that is known."""
    notes = vars(shape)  # A known value is the same in every context.
    if "_tf_sparse_ops_value" not in notes:
        value = tf.get_static_value(shape) if tf.is_symbolic_tensor(shape) else shape.numpy()
        if value is None:
            return shape.ref()
        notes["_tf_sparse_ops_value"] = value.tobytes()
    return notes["_tf_sparse_ops_value"]
