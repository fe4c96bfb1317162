"""The `Dense` layer at the end of a network."""

from typing import Any

import keras


def refuse_keras_quantization(layer: keras.Layer) -> None:
    """A network's constructor makes its layers in float, so such a model's file would not open."""
    raise ValueError(
        f"Keras's `quantize` does not work on {layer.name}, which is or belongs to a network of "
        "`tso.models`. Use `tso.quantize(model, calibration)`, which returns an int8 copy."
    )


class Head(keras.layers.Dense):
    def quantize(self, *args: Any, **kwargs: Any) -> None:
        refuse_keras_quantization(self)
