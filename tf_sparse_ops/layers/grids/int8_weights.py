"""How a convolution layer trades its kernel for an int8 one, and saves and loads that."""

from typing import Any

import keras
import numpy as np

from tf_sparse_ops._ops.grids.int8_conv import Int8Kernel
from tf_sparse_ops.layers import revisions
from tf_sparse_ops.layers.base import GridLayer
from tf_sparse_ops.layers.nesting import all_layers

# In a weights file. It can never change, and nor can the names of `Int8Kernel`'s fields.
_MARK = "of_int8_model"


class Int8Weights(GridLayer):
    """A network's constructor makes its layers in float, so no config could say which are int8.

    The weights file says it instead, and a layer changes over while that is loaded.
    """

    kernel: Any
    bias: Any
    is_of_int8_model = False  # If it stays in float, it then gives the same bits on every CPU.

    def matrices(self) -> np.ndarray:
        """The float kernel as `[taps, Cin, Cout]`."""
        raise NotImplementedError

    def int8_kernel(self) -> Int8Kernel | None:
        if self.kernel.dtype != "int8":
            return None
        return Int8Kernel(*(getattr(self, name) for name in Int8Kernel._fields))

    def round_to_int8(self, low: np.ndarray, high: np.ndarray) -> None:
        matrices = self.matrices()
        if not np.isfinite(matrices).all():
            raise ValueError(f"{self.path or self.name} has weights that are not finite.")
        self._replace_kernel(Int8Kernel.of(matrices, low, high))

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
