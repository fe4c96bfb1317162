"""Turns sets of boxes, as users bring them, into tensors, for the functions on boxes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.lineage import float64_sources, rounding_errors
from tf_sparse_ops._ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    as_tensor,
    guarded,
    has_dtype,
    unneeded_inputs,
)

_ROUNDING_OF_FLOAT32 = 2.0**-24  # At most, as a share of the value.


def is_empty_list(tensor: tf.Tensor) -> bool:
    return tensor.shape.rank == 1 and tensor.shape[0] == 0


def as_rows(value: TensorLike, name: str, columns_if_empty: int) -> tf.Tensor:
    """An empty list has no rows, and does not say how many columns."""
    tensor = as_tensor(value, name)
    return tf.reshape(tensor, [0, columns_if_empty]) if is_empty_list(tensor) else tensor


def sides_of(boxes: tf.Tensor) -> tf.Tensor:
    """The sizes of boxes of 4, 5 or 7 numbers."""
    if boxes.shape[-1] == 4:
        return boxes[..., 2:] - boxes[..., :2]
    return boxes[..., 3:6] if boxes.shape[-1] == 7 else boxes[..., 2:4]


def are_boxes(rows: tf.Tensor) -> tf.Tensor:
    """A row that has no size, or is not finite, is padding."""
    return tf.reduce_all(tf.math.is_finite(rows), -1) & tf.reduce_all(sides_of(rows) > 0, -1)


def unrounded_boxes(boxes: tf.Tensor, name: str) -> tf.Tensor:
    """`boxes`, behind a check that a cast from float64 did not move them by 1% of their size."""
    for source in float64_sources(boxes):
        sizes = tf.reduce_max(sides_of(source), -1)
        is_box = tf.math.is_finite(sizes) & (sizes > 0)
        moves = tf.reduce_max(rounding_errors(source), -1)
        moved, size = (tf.reduce_sum(tf.where(is_box, values, 0)) for values in (moves, sizes))
        message = (
            f"`{name}` were rounded from float64 to float32, which moved them by over 1% of their "
            "size. Keras does that to the arguments of a loss, so use `tso.losses.BoxOverlap`, and "
            "to those of a layer or a subclassed model, so give that `autocast=False`."
        )
        boxes = guarded(boxes, moved <= 0.01 * size, message)
    return boxes


def finely_placed(boxes: TensorLike, *beside: TensorLike) -> TensorLike:
    """`boxes`, behind a check that float32, if they or those `beside` have it, can place them.

    This is for layers, losses and labels, where `keras.Input` or a data loader may have rounded
    them without a trace.
    """
    if all(getattr(given, "dtype", None) != np.float32 for given in (boxes, *beside)):
        return boxes
    boxes = as_tensor(boxes, "boxes")
    if (boxes.shape.rank or 0) < 2 or boxes.shape[-1] not in (4, 5, 7):
        return boxes  # The op names the shapes that it takes.
    rows = tf.cast(boxes, tf.float32)
    sizes = tf.reduce_max(sides_of(rows), -1)
    errors = tf.reduce_max(tf.abs(rows[..., :2]), -1) * _ROUNDING_OF_FLOAT32
    votes = tf.where(sizes > 0, tf.where(errors > 0.01 * sizes, 1.0, -1.0), 0.0)
    message = (
        "These boxes lie so far from the origin that float32 rounds positions there by over 1% of "
        "their size. Keep boxes and points in float64 from the start, as with "
        "keras.Input(..., dtype=tf.float64), or subtract an origin in float64 first."
    )
    return guarded(boxes, tf.reduce_sum(votes) <= 0, message)


def overlaps_of_sets(
    op: Callable[..., tf.Tensor], boxes1: TensorLike, boxes2: TensorLike, columns: int, **attrs: Any
) -> tf.Tensor:
    """Runs `op` on two sets of one dtype. `columns` is the fewest numbers that its boxes have."""
    given = {"boxes1": boxes1, "boxes2": boxes2}
    tensors = {name: unrounded_boxes(as_tensor(boxes, name), name) for name, boxes in given.items()}
    widths = [t.shape[-1] for t in tensors.values() if (t.shape.rank or 0) > 1 and t.shape[-1]]
    tensors = {name: as_rows(t, name, [*widths, columns][0]) for name, t in tensors.items()}
    dtypes = [
        t.dtype for name, t in tensors.items() if t.dtype.is_floating and has_dtype(given[name])
    ]
    result = (
        dtypes[0] if len(set(dtypes)) == 1 else tf.float64 if tf.float64 in dtypes else tf.float32
    )
    # Integers and lists need float64 to stay exact. Beside float32 corners they are rounded alike,
    # which keeps the quicker float32 kernel. Rotated boxes are computed in float64 in any case.
    is_rounded_alike = dtypes == [tf.float32] and columns == 4
    common = result if len(dtypes) == 2 or is_rounded_alike else tf.float64
    overlaps = op(*(as_floats(tensor, name, common) for name, tensor in tensors.items()), **attrs)
    return overlaps if common == result else tf.cast(overlaps, result)


def gradients_to_sets(
    grad_op: Callable[..., tf.Tensor], op: tf.Operation, grad: tf.Tensor, *attr_names: str
) -> list[tf.Tensor | None]:
    attrs = {name: op.get_attr(name) for name in attr_names}
    return [
        None if side in unneeded_inputs(op) else grad_op(*op.inputs, grad, side=side, **attrs)
        for side in (0, 1)
    ]
