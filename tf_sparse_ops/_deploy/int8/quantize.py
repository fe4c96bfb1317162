"""Copies a model, watches its convolutions on a few inputs, and rounds their weights."""

import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.int8.ranges import FEWEST_ROWS, RangeFinder
from tf_sparse_ops._ops.grids.int8_conv import MAX_PRODUCTS
from tf_sparse_ops.layers.grids.batch_norm import BatchNormalization
from tf_sparse_ops.layers.grids.int8_weights import InputRanges, has_int8_layers
from tf_sparse_ops.layers.grids.sparse_conv import ConvBase
from tf_sparse_ops.layers.nesting import all_layers

_FEWEST_CHANNELS = 8  # With fewer, rounding the input takes as long as it saves.
_FEWEST_IN_THE_FIRST = 16  # With fewer, the first layer is taken to read measurements.
_LARGEST_ERROR = 0.04  # Of a typical input row. In a trained U-Net it is about 0.01.


def quantize(model: keras.Model, calibration: Iterable[Any]) -> keras.Model:
    """A copy of a trained model, whose convolutions have int8 weights and are faster on a CPU.

    The copy saves, exports and tiles as the original does, and is for inference only. Its sums are
    exact, so every CPU gives the same bits. [Deployment](deployment.md#int8) says which layers stay
    in float, and what int8 costs in accuracy.

    Args:
        model: A model that can be saved as a `.keras` file. It is not changed.
        calibration: Yields a few typical inputs, each with the batch axis, or batches with labels
            as for `fit`. They set the range of each int8 layer's values. Values far outside that
            range are clipped at inference.

    >>> points = keras.Input((None, 3))
    >>> grid, site = tso.layers.Voxelize(0.1)(points)
    >>> model = keras.Model(points, tso.layers.ToPoints()(tso.models.UNet([8, 16])(grid), site))
    >>> small = tso.quantize(model, [np.random.rand(1, 500, 3) for _ in range(3)])
    >>> sorted({weight.dtype for weight in small.weights})
    ['float32', 'int8']
    """
    if isinstance(calibration, np.ndarray | tf.Tensor | Mapping):
        raise TypeError("`calibration` must yield the model's inputs. Put a single one in a list.")
    if not model.built:
        raise ValueError("The model has no weights yet. Build it, and train or load it, first.")
    if has_int8_layers(model):
        raise ValueError("The model is already quantized.")

    copy = _copy_of(model)
    finders = _calibrate(copy, model, calibration)
    chosen = [conv for conv in _worth_rounding(finders) if finders[conv].knows_ranges]
    if not chosen:
        raise ValueError(
            f"Nothing can be quantized. That takes a convolution of {_FEWEST_CHANNELS} or more "
            "input channels, in one group and not in float64, that `calibration` gives "
            f"{FEWEST_ROWS} sites or more."
        )
    chosen = _without_outliers(chosen, finders)
    for conv in _convolutions_of(copy):
        conv.is_of_int8_model = True
    for conv in chosen:
        conv.quantize("int8", config=InputRanges(*finders[conv].bounds()))
    copy.trainable = False
    return copy


def _convolutions_of(model: keras.Model) -> list[ConvBase]:
    return list(dict.fromkeys(layer for layer in all_layers(model) if isinstance(layer, ConvBase)))


def _copy_of(model: keras.Model) -> keras.Model:
    """It has new weights, and no optimizer."""
    config = keras.saving.serialize_keras_object(model)
    config.pop("compile_config", None)
    classes = {type(layer).__name__: type(layer) for layer in all_layers(model)}
    own = {
        n: kind
        for n, kind in classes.items()
        if not kind.__module__.startswith(("keras.", "tf_sparse_ops."))
    }
    # The config comes from a live model, so its lambdas are the caller's own.
    return keras.saving.deserialize_keras_object(config, custom_objects=own, safe_mode=False)


def _copy_weights(model: keras.Model, copy: keras.Model) -> None:
    copy.set_weights(model.get_weights())
    norms = ([x for x in all_layers(m) if isinstance(x, BatchNormalization)] for m in (model, copy))
    for own, copied in zip(*norms, strict=False):
        if own.is_epsilon_tied:
            copied.tie_epsilon_to_weights(own.epsilon)


def _calibrate(
    copy: keras.Model, model: keras.Model, calibration: Iterable[Any]
) -> dict[ConvBase, RangeFinder]:
    """Gives `copy` the model's weights. The result is in the order in which layers first ran."""
    finders: dict[ConvBase, RangeFinder] = {}

    def observe(conv: ConvBase, features: tf.Tensor) -> None:
        finder = finders.setdefault(conv, RangeFinder(conv.input_channels))
        finder.add(np.asarray(features, np.float32))

    convolutions = None
    for batch in calibration:
        inputs = _without_labels(batch, model)
        if convolutions is None:
            copy(inputs, training=False)  # A subclassed model may make its weights only now.
            _copy_weights(model, copy)
            convolutions = _convolutions_of(copy)
            for conv in convolutions:
                conv.observer = functools.partial(observe, conv)
        _require_same_outputs(copy(inputs, training=False), model(inputs, training=False))
    if convolutions is None:
        raise ValueError("`calibration` must yield at least one input, but is empty.")
    for conv in convolutions:
        conv.observer = None
    return finders


def _without_labels(batch: Any, model: keras.Model) -> Any:
    """A pair may be `(points, features)` or `(points, labels)`. The model's inputs tell which."""
    if not isinstance(batch, tuple) or not batch:
        return batch
    if isinstance(model, keras.Function | keras.Sequential):
        count = len(model.inputs)
    else:
        shapes = keras.tree.lists_to_tuples(model.get_build_config())
        count = len(keras.tree.flatten(keras.tree.map_shape_structure(lambda _: 0, shapes)))
    return batch[0] if len(keras.tree.flatten(batch[0])) == count else batch


def _require_same_outputs(of_copy: Any, of_model: Any) -> None:
    for pair in zip(*map(tf.nest.flatten, (of_copy, of_model)), strict=True):
        copied, own = (np.asarray(getattr(x, "flat_values", x), np.float64) for x in pair)
        if copied.shape != own.shape or not np.allclose(copied, own, 1e-3, 1e-3, equal_nan=True):
            raise ValueError(
                "A copy of the model, made from its config and weights, gives other outputs. See "
                "that `get_config` keeps every setting, and that inference is not random."
            )


def _worth_rounding(in_order: Iterable[ConvBase]) -> list[ConvBase]:
    convolutions = list(in_order)
    chosen = [
        conv
        for conv in convolutions
        if conv.groups == 1
        and conv.variable_dtype != "float64"
        and conv.input_channels
        >= (_FEWEST_IN_THE_FIRST if conv is convolutions[0] else _FEWEST_CHANNELS)
        and np.prod(conv.kernel.shape) // conv.filters <= MAX_PRODUCTS
    ]
    # A last layer with a bias has no batch norm after it. It gives the logits, whose errors nothing
    # averages out.
    gives_logits = len(chosen) > 1 and chosen[-1] is convolutions[-1] and chosen[-1].use_bias
    return chosen[:-1] if gives_logits else chosen


def _without_outliers(
    convolutions: list[ConvBase], finders: Mapping[ConvBase, RangeFinder]
) -> list[ConvBase]:
    """Extreme values may be faults or may matter, so neither clipping nor covering them is safe."""
    coarse = [conv for conv in convolutions if finders[conv].typical_error() > _LARGEST_ERROR]
    cause = (
        f"A few inputs of {', '.join(conv.name for conv in coarse)} are so much larger than the "
        "rest that int8 cannot hold both. Look in `calibration` for outliers, such as a mark for "
        "missing values."
    )
    if len(coarse) == len(convolutions):
        raise ValueError(f"Nothing can be quantized. {cause}")
    if coarse:
        warnings.warn(f"{cause} Those layers stay in float.", stacklevel=3)
    return [conv for conv in convolutions if conv not in coarse]
