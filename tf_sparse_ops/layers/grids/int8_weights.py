"""How a convolution layer trades its kernel for an int8 one, and saves and loads that."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from tf_sparse_ops._ops.grids.int8_conv import Int8Kernel
from tf_sparse_ops.layers import revisions
from tf_sparse_ops.layers.base import GridLayer
from tf_sparse_ops.layers.nesting import all_layers

# In a weights file. It can never change, and nor can the names of `Int8Kernel`'s fields.
_MARK = "of_int8_model"


def refuse_keras_quantization(layer: keras.Layer) -> None:
    """Keras's int8 scales each row by itself, but a convolution sums many rows as integers."""
    raise ValueError(
        f"Keras's `quantize` does not work on {layer.name}, since this package's layers must "
        "be calibrated. Use `tso.quantize(model, calibration)`, which returns an int8 copy."
    )


class RefusesKerasQuantization:
    """Marks a layer, so that a model refuses before it has changed any other."""


class InputRanges(keras.quantizers.QuantizationConfig):
    """What `quantize` needs of a calibration: each input channel's `low <= 0` and `high >= 0`."""

    mode = "int8"

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        super().__init__()
        self.low, self.high = low, high


class Int8Weights(GridLayer, RefusesKerasQuantization):
    """Follows Keras's protocol: `quantize`, `quantization_mode` and `quantized_call`.

    One part of it does not fit. Keras keeps the mode in a layer's dtype policy, and so in its
    config. But a network's constructor makes its layers in float, and no config names them. So the
    weights file says which layers are int8, and a layer changes over while that is loaded.
    """

    kernel: Any
    bias: Any
    is_of_int8_model = False  # If it stays in float, it then gives the same bits on every CPU.
    # During calibration, this is shown the features of every call.
    observer: Callable[[Any], None] | None = None

    def matrices(self) -> np.ndarray:
        """The float kernel as `[taps, Cin, Cout]`."""
        raise NotImplementedError

    def int8_kernel(self) -> Int8Kernel | None:
        if self.quantization_mode is None:
            return None
        return Int8Kernel(*(getattr(self, name) for name in Int8Kernel._fields))

    @property
    def quantization_mode(self) -> str | None:
        return "int8" if self.built and self.kernel.dtype == "int8" else None

    def quantized_call(self, *args: Any, **kwargs: Any) -> Any:
        return self.call(*args, **kwargs)  # The convolution follows the kernel's type.

    def quantize(
        self, mode: str | None = None, type_check: bool = True, config: Any = None
    ) -> None:
        if not isinstance(config, InputRanges):
            refuse_keras_quantization(self)
        matrices = self.matrices()
        if not np.isfinite(matrices).all():
            raise ValueError(f"{self.path or self.name} has weights that are not finite.")
        self._replace_kernel(Int8Kernel.of(matrices, config.low, config.high))

    def _replace_kernel(self, values: Int8Kernel) -> None:
        # A function that is already traced keeps the old kernel, which must not seem to work.
        self.kernel.assign(np.full(self.kernel.shape, np.nan))
        # Keras has no public way to change a built layer's weights. Its own `Dense` does this too.
        self._untrack_variable(self.kernel)
        self._tracker.unlock()
        for name, value in values._asdict().items():
            weight = self.add_weight(
                name=name,
                shape=value.shape,
                dtype=value.dtype.name,
                initializer="zeros",
                trainable=False,
                autocast=False,
            )
            weight.assign(value)
            setattr(self, name, weight)
        self._tracker.lock()
        revisions.note_one()

    def _named_weights(self) -> dict[str, keras.Variable]:
        int8_kernel = self.int8_kernel()
        weights = {"kernel": self.kernel} if int8_kernel is None else int8_kernel._asdict()
        return weights if self.bias is None else {**weights, "bias": self.bias}

    def save_own_variables(self, store: Any) -> None:
        if not self.is_of_int8_model or not self.built:
            super().save_own_variables(store)
            return
        store[_MARK] = np.ones(())
        for name, weight in self._named_weights().items():
            store[name] = weight

    def load_own_variables(self, store: Any) -> None:
        names = list(store.keys())
        if _MARK not in names and self.is_of_int8_model:
            raise ValueError(
                "These are a float model's weights. Load them into a new, float model."
            )
        if _MARK not in names or not self.built:
            super().load_own_variables(store)
            return
        self.is_of_int8_model = True
        if "zero_point" in names and self.int8_kernel() is None:
            self._replace_kernel(Int8Kernel(*(np.asarray(store[n]) for n in Int8Kernel._fields)))
        for name, weight in self._named_weights().items():
            weight.assign(store[name])


def has_int8_layers(model: keras.Model) -> bool:
    return any(
        isinstance(part, Int8Weights) and part.is_of_int8_model for part in all_layers(model)
    )


def quantize_model(
    method: Callable[..., Any], model: keras.Model, /, *args: Any, **kwargs: Any
) -> Any:
    """Wraps `Model.quantize`, which would change some layers before it came to one that refuses."""
    arguments = inspect.signature(method).bind(model, *args, **kwargs).arguments
    filters = arguments.get("filters")
    for part in all_layers(model):
        if isinstance(part, RefusesKerasQuantization) and _is_chosen(part, filters):
            refuse_keras_quantization(model if filters is None else part)
    return method(model, *args, **kwargs)


def _is_chosen(layer: keras.Layer, filters: Any) -> bool:
    """Keras's `filters` are a function of the layer, or one or more patterns for its name."""
    if callable(filters):
        return bool(filters(layer))
    patterns = keras.tree.flatten(filters)
    return filters is None or any(re.search(pattern, layer.name) for pattern in patterns)
