"""The layers inside a layer, and their `trainable` flags."""

from collections.abc import Iterator, Mapping
from typing import Any

import keras

Flags = Mapping[str, bool]  # By a path of part names, such as "encoder_0_0/norm".


def parts_of(layer: keras.Layer) -> dict[str, keras.Layer]:
    """The layers directly inside one, in order, by the attribute or the index that holds them.

    Unlike a layer's automatic name, that is the same in every copy of a model.
    """
    if isinstance(layer, keras.Sequential | keras.Function):
        return dict(_layers_in(layer.layers))
    # Keras keeps a list of its own in `_layers`, which would repeat every part.
    return dict(_layers_in({key: value for key, value in vars(layer).items() if key != "_layers"}))


def _layers_in(container: Any) -> Iterator[tuple[str, keras.Layer]]:
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if isinstance(value, keras.Layer):
            yield str(key), value
        elif isinstance(value, list | tuple | dict):
            for inner_key, layer in _layers_in(value):
                yield f"{key}.{inner_key}", layer


def all_layers(layer: keras.Layer) -> Iterator[keras.Layer]:
    """The layer itself, and those inside it at any depth."""
    yield layer
    for part in parts_of(layer).values():
        yield from all_layers(part)


def inner_flags(layer: keras.Layer, prefix: str = "") -> dict[str, bool]:
    """The `trainable` flag of each layer inside this one that differs from the layer around it."""
    flags = {}
    for name, part in parts_of(layer).items():
        if part.trainable != layer.trainable:
            flags[prefix + name] = part.trainable
        flags |= inner_flags(part, f"{prefix}{name}/")
    return flags


def set_inner_flags(layer: keras.Layer, flags: Flags, prefix: str = "") -> None:
    """Restores what `inner_flags` returned.

    Setting a flag also sets all flags inside that layer, so this works from the outside in.
    """
    for name, part in parts_of(layer).items():
        part.trainable = flags.get(prefix + name, layer.trainable)
        set_inner_flags(part, flags, f"{prefix}{name}/")
