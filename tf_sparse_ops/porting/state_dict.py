"""Pairs the modules of a PyTorch state dict with layers, and copies their weights."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np

from tf_sparse_ops.layers.nesting import parts_of
from tf_sparse_ops.models import SecondBackbone
from tf_sparse_ops.ops.plumbing.checks import checked_choice
from tf_sparse_ops.porting.layouts import LIBRARIES, OPENPCDET, sources_of
from tf_sparse_ops.porting.published import original_of

Layers: TypeAlias = keras.Layer | Sequence[keras.Layer] | Mapping[str, keras.Layer]

_WRAPPER = "module."  # What `DistributedDataParallel` puts before every key.


def load_state_dict(
    layers: Layers,
    state_dict: Mapping[str, Any],
    library: str,
    *,
    strict: bool = True,
    axes: str | Sequence[int] | None = None,
) -> None:
    """Sets built layers' weights from those of a PyTorch network.

    It knows the sparse convolutions, `Linear`, batch, group and layer norm, and Keras's `Dense` and
    dense convolutions. Nothing is changed unless everything fits. Settings are not in a state dict:
    give batch norm the other library's `epsilon` yourself.

    Args:
        layers: `MinkUNet`, `SPVCNN`, `VoxelBackbone8x` or `PointTransformerV3`, which know the
            original's names. Or a dict from a module's name, such as `"encoder.0"`, to the layer
            that takes its weights. Or any other model or list, whose layers with weights are paired
            in order with the state dict's modules. A module with several inside is paired in order
            too.
        state_dict: From keys to NumPy arrays, in that library's shapes. The prefix `module.`, which
            training on several GPUs adds, is ignored.
        library: `"sparseconvnet"`, `"minkowskiengine"`, `"torchsparse"`, `"spconv"` for its version
            2, `"spconv1"`, `"openpcdet"` or `"pointcept"`.
        strict: A key that no layer takes is an error.
        axes: The order of the source's axes, where ours are x, y, z: letters such as `"zyx"`, or
            our axes' numbers. By default it is `"zyx"` for OpenPCDet, and otherwise ours.

    >>> layer = tso.layers.SubmanifoldConv(8, 3, use_bias=False)
    >>> _ = layer(tso.layers.GridInput(4, 3))
    >>> tso.load_state_dict({"stem": layer}, {"stem.weight": np.ones((8, 3, 3, 3, 4))}, "spconv")
    >>> float(layer.kernel[0, 0, 0, 0, 0])
    1.0
    """
    library = checked_choice(str(library).lower(), "library", LIBRARIES)
    order = _checked_axes("zyx" if axes is None and library == OPENPCDET else axes)
    _refuse_openpcdet_for_second(layers, state_dict, library)
    keys = [key for key in state_dict if not key.endswith("num_batches_tracked")]
    wrapper = _WRAPPER if all(key.startswith(_WRAPPER) for key in keys) else ""
    if isinstance(layers, keras.Layer):
        _require_built(layers)
    original = original_of(layers)
    if original is None:
        pairs = list(_pair_in_order(layers, keys, wrapper))
    else:
        if library != original.library:
            raise ValueError(
                f"`library` must be {original.library!r} for {type(layers).__name__}, "
                f"but is {library!r}."
            )
        if any(key.startswith(wrapper + original.holder) for key in keys):
            wrapper += original.holder
        keys = [key for key in keys if not key.removeprefix(wrapper).startswith(original.unread)]
        pairs = [
            (wrapper + module, layer)
            for module, part in original.modules.items()
            for layer in _layers_with_weights(part)
        ]

    wanted = [
        (f"{module}.{source.name}" if module else source.name, layer, source)
        for module, layer in pairs
        for source in sources_of(layer, library, order)
    ]
    _require_same_keys([key for key, _, _ in wanted], keys, strict)
    changes = []
    for key, layer, source in wanted:
        values = np.asarray(state_dict[key])
        if values.shape not in source.shapes:
            raise ValueError(
                f"{key!r} must have shape {source.shapes[0]} to be {library}'s form of "
                f"{layer.name}'s {source.weight.name}, but has {values.shape}."
            )
        changes.append((source.weight, source.convert(values)))
    for weight, values in changes:
        weight.assign(values.astype(weight.dtype))


def _checked_axes(axes: str | Sequence[int] | None) -> list[int] | None:
    if axes is None:
        return None
    numbers = ["xyz".find(axis) for axis in axes.lower()] if isinstance(axes, str) else list(axes)
    if sorted(numbers) != list(range(len(numbers))):
        raise ValueError(
            f'`axes` must name each axis once, as "zyx" or (2, 1, 0), but is {axes!r}.'
        )
    return numbers


def _refuse_openpcdet_for_second(
    layers: Layers, state_dict: Mapping[str, Any], library: str
) -> None:
    """The shapes fit, but the outputs would differ. docs/porting.md says how."""
    if not isinstance(layers, SecondBackbone):
        return
    message = (
        "SecondBackbone pads and folds its height differently from OpenPCDet's backbone, so that "
        "one's weights give other outputs in it. Load them into `tso.models.VoxelBackbone8x`."
    )
    if library == OPENPCDET:
        raise ValueError(message)
    if any(key.endswith("conv_input.0.weight") for key in state_dict):
        warnings.warn(message, stacklevel=3)


def _pair_in_order(
    layers: Layers, keys: Sequence[str], wrapper: str
) -> Iterator[tuple[str, keras.Layer]]:
    """Each layer with weights, and the name of its module."""
    modules = list(dict.fromkeys(key.rpartition(".")[0] for key in keys))
    for prefix, group in (layers if isinstance(layers, Mapping) else {"": layers}).items():
        # The user may have written a name with the wrapper's prefix, or without it.
        starts = (f"{prefix}.", f"{wrapper}{prefix}.") if prefix else ""
        found = [name for name in modules if f"{name}.".startswith(starts)]
        targets = list(dict.fromkeys(_layers_with_weights(group)))
        if len(found) < len(targets):
            where = f" in {prefix!r}" if prefix else ""
            raise ValueError(
                f"The state dict has {len(found)} modules{where}, "
                f"{found}, for {len(targets)} layers, {[layer.name for layer in targets]}."
            )
        yield from zip(found, targets, strict=False)


def _require_same_keys(wanted: Sequence[str], given: Sequence[str], strict: bool) -> None:
    missing, unused = sorted(set(wanted) - set(given)), sorted(set(given) - set(wanted))
    problems = []
    if missing:
        problems.append(f"The layers need {missing}, which the state dict lacks.")
    if unused and strict:
        problems.append(
            f"No layer takes {unused}. Check `use_bias` and the order of the layers, or pass "
            "`strict=False`."
        )
    if problems:
        raise ValueError(" ".join(problems))


def _require_built(layer: keras.Layer) -> None:
    if not layer.built:
        raise ValueError(f"{layer.name} has no weights yet. Call it on a grid or an input first.")


def _layers_with_weights(group: Any) -> Iterator[keras.Layer]:
    """Depth first, in the order of their attributes, as PyTorch lists modules."""
    if isinstance(group, list | tuple):
        for layer in group:
            yield from _layers_with_weights(layer)
        return
    if not isinstance(group, keras.Layer):
        raise TypeError(f"`layers` must hold Keras layers, but has {group!r}.")
    _require_built(group)
    inner = [layer for layer in parts_of(group).values() if layer.weights]
    inner_weights = {id(weight) for layer in inner for weight in layer.weights}
    if len(group.weights) > len(inner_weights):  # It has weights of its own.
        yield group
    yield from _layers_with_weights(inner)
