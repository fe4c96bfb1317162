"""Brings an output, its labels and its weights into the form in which Keras leaves padding out."""

import functools
import operator
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.lineage import ELEMENTWISE, ancestors
from tf_sparse_ops.layers.points.masks import point_mask_of, with_point_mask

# Ops that treat each point alone, and that Keras carries no mask through.
_ON_EACH_POINT = ELEMENTWISE | {
    *("Abs", "BiasAdd", "Exp", "Log", "LogSoftmax", "Maximum", "Minimum", "Pow", "Relu"),
    *("Sigmoid", "Softmax", "Softplus", "Sqrt", "Square", "Tanh"),
}
# These sum over all points before they compare, so a mask on their result comes too late.
_OF_WHOLE_SETS = ("dice", "tversky")


def tidied(loss: Any, labels: Any, output: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The labels, the output and the weights. They stay as they are if the output has no mask."""
    mask = _mask_of(output)
    if mask is None:
        return labels, output, weights
    name = _stock_name(loss)
    # A loss of one's own may look for NaN, or expect the shape that its labels were given in.
    if name is not None and isinstance(labels, tf.Tensor):
        if labels.shape.rank == mask.shape.rank and output.shape[-1] == 1:
            labels = labels[..., None]
        if labels.dtype.is_floating or name in _OF_WHOLE_SETS:
            labels = _zero_outside(mask, labels, only_nan=name not in _OF_WHOLE_SETS)
    if name in _OF_WHOLE_SETS:
        output = _zero_outside(mask, output, only_nan=False)
    if isinstance(weights, tf.Tensor):
        if weights.shape.rank == mask.shape.rank - 1:  # One for each sample.
            weights = weights[..., None]
        elif weights.dtype.is_floating:
            weights = _zero_outside(mask, weights, only_nan=True)
    if point_mask_of(output) is None:
        output = with_point_mask(tf.identity(output), mask)
    return labels, output, weights


def _mask_of(output: Any) -> tf.Tensor | None:
    """A graph shows the mask behind arithmetic such as `2 * scores`. Any of several will do."""
    if point_mask_of(output) is not None or not tf.is_symbolic_tensor(output):
        return point_mask_of(output)

    def passes(op: tf.Operation) -> bool:
        return op.type in _ON_EACH_POINT and point_mask_of(op.outputs[0]) is None

    found = [point_mask_of(tensor) for tensor in ancestors(output, passes)]
    masks = [m for m in found if m is not None and m.shape.is_compatible_with(output.shape[:-1])]
    return functools.reduce(operator.or_, masks) if masks else None


def _stock_name(loss: Any) -> str | None:
    """The name of one of Keras's own losses."""
    if isinstance(loss, str):
        return loss.lower()
    function = getattr(loss, "fn", loss)
    is_stock = getattr(function, "__module__", "").startswith("keras.")
    return getattr(function, "__name__", None) if is_stock else None


def _zero_outside(mask: tf.Tensor, values: tf.Tensor, *, only_nan: bool) -> tf.Tensor:
    """Keras multiplies by the mask, which would leave a NaN."""
    if (values.shape.rank or 0) < mask.shape.rank:
        return values
    counts = mask[(..., *[None] * (values.shape.rank - mask.shape.rank))]
    stays = counts | tf.math.is_finite(values) if only_nan else counts
    return tf.where(stays, values, tf.zeros((), values.dtype))
