"""The `Dense` layer at the end of a network."""

from typing import Any

import keras

from tf_sparse_ops.layers.grids.int8_weights import (
    RefusesKerasQuantization,
    refuse_keras_quantization,
)


class Head(keras.layers.Dense, RefusesKerasQuantization):
    def quantize(self, *args: Any, **kwargs: Any) -> None:
        """A network's constructor makes this layer in float, so its file would then not open."""
        refuse_keras_quantization(self)
