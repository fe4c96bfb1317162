"""Pairs the modules of a PyTorch state dict with layers, and copies their weights."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np

from tf_sparse_ops.layers.nesting import parts_of
from tf_sparse_ops.ops.plumbing.checks import checked_choice
from tf_sparse_ops.porting.layouts import LIBRARIES, sources_of

Layers: TypeAlias = keras.Layer | Sequence[keras.Layer] | Mapping[str, keras.Layer]


def load_state_dict(
    layers: Layers, state_dict: Mapping[str, Any], library: str, *, strict: bool = True
) -> None:
    """Sets built layers' weights from those of a SparseConvNet, spconv or MinkowskiEngine network.

    It knows the sparse convolutions, batch, group and layer norm, and Keras's `Dense` and dense
    convolutions. Nothing is changed unless everything fits. Settings are not in a state dict: give
    batch norm the other library's `epsilon` yourself.

    Args:
        layers: A dict from a module's name, such as `"encoder.0"`, to the layer that takes its
            weights. Or a model or list, whose layers with weights are paired in order with the
            state dict's modules. A module with several inside is paired in order too.
        state_dict: From keys to NumPy arrays, in that library's shapes.
        library: `"sparseconvnet"`, `"minkowskiengine"`, `"spconv"` for its version 2, or
            `"spconv1"`.
        strict: A key that no layer takes is an error.

    >>> layer = tso.layers.SubmanifoldConv(8, 3, use_bias=False)
    >>> _ = layer(tso.layers.GridInput(4, 3))
    >>> tso.load_state_dict({"stem": layer}, {"stem.weight": np.ones((8, 3, 3, 3, 4))}, "spconv")
    >>> float(layer.kernel[0, 0, 0, 0, 0])
    1.0
    """
    library = checked_choice(str(library).lower(), "library", LIBRARIES)
    unused = {key: None for key in state_dict if not key.endswith("num_batches_tracked")}
    modules = list(dict.fromkeys(key.rpartition(".")[0] for key in unused))
    changes = []
    by_prefix = layers if isinstance(layers, Mapping) else {"": layers}
    for prefix, group in by_prefix.items():
        found = [name for name in modules if not prefix or f"{name}.".startswith(f"{prefix}.")]
        targets = list(dict.fromkeys(_layers_with_weights(group)))
        if len(found) < len(targets):
            where = f" in {prefix!r}" if prefix else ""
            raise ValueError(
                f"The state dict has {len(found)} modules{where}, "
                f"{found}, for {len(targets)} layers, {[layer.name for layer in targets]}."
            )
        for module, layer in zip(found, targets, strict=False):
            for source in sources_of(layer, library):
                key = f"{module}.{source.name}" if module else source.name
                if key not in state_dict:
                    raise ValueError(f"{layer.name} needs {key!r}, which the state dict lacks.")
                values = np.asarray(state_dict[key])
                if values.shape not in source.shapes:
                    raise ValueError(
                        f"{key!r} must have shape {source.shapes[0]} to be {library}'s form of "
                        f"{layer.name}'s {source.weight.name}, but has {values.shape}."
                    )
                changes.append((source.weight, source.convert(values)))
                unused.pop(key, None)
    if strict and unused:
        raise ValueError(
            f"No layer takes {list(unused)}. Check `use_bias` and the order of the layers, or pass "
            "`strict=False`."
        )
    for weight, values in changes:
        weight.assign(values.astype(weight.dtype))


def _layers_with_weights(group: Any) -> Iterator[keras.Layer]:
    """Depth first, in the order of their attributes, as PyTorch lists modules."""
    if isinstance(group, list | tuple):
        for layer in group:
            yield from _layers_with_weights(layer)
        return
    if not isinstance(group, keras.Layer):
        raise TypeError(f"`layers` must hold Keras layers, but has {group!r}.")
    if not group.built:
        raise ValueError(f"{group.name} has no weights yet. Call it on a grid or an input first.")
    inner = [layer for layer in parts_of(group).values() if layer.weights]
    inner_weights = {id(weight) for layer in inner for weight in layer.weights}
    if len(group.weights) > len(inner_weights):  # It has weights of its own.
        yield group
    yield from _layers_with_weights(inner)
