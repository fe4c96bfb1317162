"""The Keras mask that keeps padding, and other points with no site, out of losses and metrics.

Such a *point mask* says only which rows count. It drops no point from a later `Voxelize`, and
changes no value in a layer that works on each point alone.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

_IS_POINT_MASK = "_tf_sparse_ops_is_point_mask"


def keras_mask_of(values: Any) -> tf.Tensor | None:
    """Keras has no public function for this, or for setting a mask that `call` has worked out."""
    return getattr(values, "_keras_mask", None)


def with_keras_mask(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    values._keras_mask = mask
    return values


def is_point_mask(mask: Any) -> bool:
    return hasattr(mask, _IS_POINT_MASK)


def point_mask_of(values: Any) -> tf.Tensor | None:
    mask = keras_mask_of(values)
    return mask if is_point_mask(mask) else None


def without_masked_points(points: Any) -> Any:
    """Makes padding of the points that a Keras mask hides. A point mask hides none."""
    mask = keras_mask_of(points)
    if mask is None or is_point_mask(mask):
        return points
    values = points if points.dtype.is_floating else tf.cast(points, tf.float64)
    return tf.where(tf.cast(mask, tf.bool)[..., None], values, math.nan)


def with_point_mask(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """Marks `values` and returns them. `counts` is bool, and shaped like their leading axes."""
    setattr(counts, _IS_POINT_MASK, True)
    return with_keras_mask(values, counts)


def call_with_point_masks(
    call: Callable[..., Any], layer: keras.Layer, /, *args: Any, **kwargs: Any
) -> Any:
    """Calls a layer that merges tensors, or a softmax, so that a point mask goes around it.

    In the result, a point counts if it does in any masked input.
    """
    found = map(point_mask_of, keras.tree.flatten((args, kwargs)))
    masks = [mask for mask in found if mask is not None]
    if not masks:
        return call(layer, *args, **kwargs)

    def unmasked(value: Any) -> Any:
        return value if point_mask_of(value) is None else tf.identity(value)

    args, kwargs = keras.tree.map_structure(unmasked, (args, kwargs))
    output = call(layer, *args, **kwargs)
    if not isinstance(output, tf.Tensor) or not _keeps_rows(layer, output.shape.rank):
        return output
    masks = [mask for mask in masks if mask.shape.is_compatible_with(output.shape[:-1])]
    return with_point_mask(output, functools.reduce(operator.or_, masks)) if masks else output


def average_over_points(
    call: Callable[..., Any], layer: keras.Layer, /, *args: Any, **kwargs: Any
) -> Any:
    """Keras's `GlobalAveragePooling1D` would give NaN for a sample in which no point counts."""
    mask = kwargs.get("mask")
    if is_point_mask(mask):
        kwargs["mask"] = mask | ~tf.reduce_any(mask, 1, keepdims=True)
    return call(layer, *args, **kwargs)


def _keeps_rows(layer: keras.Layer, rank: int) -> bool:
    if isinstance(layer, keras.layers.Softmax | keras.layers.Dot):
        return isinstance(layer, keras.layers.Softmax)
    return getattr(layer, "axis", -1) in (-1, rank - 1)
