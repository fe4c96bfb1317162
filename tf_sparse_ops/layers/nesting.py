"""The layers inside a layer, and their `trainable` flags."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras

Flags = Mapping[str, bool]  # By a path of part names, such as "encoder_0_0/norm".

# Keras and TensorFlow keep their own records of a layer's parts. Those would repeat the parts, and
# in another order.
_RECORDS = ("_layers", "_self_unconditional_dependency_names")


def parts_of(layer: keras.Layer, around: Sequence[Any] = ()) -> dict[str, keras.Layer]:
    """The layers directly inside one, in order, by the attribute or the index that holds them.

    Unlike a layer's automatic name, that is the same in every copy of a model.

    Args:
        layer: The layer to look into.
        around: The layers that a walk has passed on its way in. A reference back to one of them is
            not a part.
    """
    if isinstance(layer, keras.Sequential | keras.Function):
        holder = layer.layers
    else:
        holder = {key: value for key, value in vars(layer).items() if key not in _RECORDS}
    return dict(_layers_in(holder, (*around, layer)))


def _layers_in(container: Any, around: Sequence[Any]) -> Iterator[tuple[str, keras.Layer]]:
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if any(value is outer for outer in around):
            continue
        if isinstance(value, keras.Layer):
            yield str(key), value
        elif isinstance(value, list | tuple | dict):
            for inner_key, layer in _layers_in(value, (*around, value)):
                yield f"{key}.{inner_key}", layer


def _walk(
    layer: keras.Layer, prefix: str = "", around: Sequence[keras.Layer] = ()
) -> Iterator[tuple[str, keras.Layer, keras.Layer]]:
    """Each layer inside this one, from the outside in: its path, itself, and what holds it."""
    for name, part in parts_of(layer, around).items():
        yield prefix + name, part, layer
        yield from _walk(part, f"{prefix}{name}/", (*around, layer))


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """The layer itself, and those inside it at any depth."""
    return [layer, *(part for _, part, _ in _walk(layer))]


def inner_flags(layer: keras.Layer) -> dict[str, bool]:
    """The `trainable` flag of each layer inside this one that differs from the layer around it."""
    return {
        path: part.trainable
        for path, part, holder in _walk(layer)
        if part.trainable != holder.trainable
    }


def set_inner_flags(layer: keras.Layer, flags: Flags) -> None:
    """Restores what `inner_flags` returned.

    Setting a flag also sets all flags inside that layer, so this works from the outside in.
    """
    for path, part, holder in _walk(layer):
        part.trainable = flags.get(path, holder.trainable)
