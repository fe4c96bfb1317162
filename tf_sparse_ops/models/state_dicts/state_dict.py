"""Copies the weights of a PyTorch state dict into layers, once everything is known to fit."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np

from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops.layers import PatchAttention
from tf_sparse_ops.layers.nesting import all_layers
from tf_sparse_ops.models import SecondBackbone
from tf_sparse_ops.models.state_dicts import epsilons
from tf_sparse_ops.models.state_dicts.keys import (
    Modules,
    arrays_of,
    has_pytorchs_order,
    key_of,
    listed,
    modules_of,
)
from tf_sparse_ops.models.state_dicts.layouts import LIBRARIES, OPENPCDET, Source, sources_of
from tf_sparse_ops.models.state_dicts.pairing import Pairs, SourcesOf, layers_with_weights, pair
from tf_sparse_ops.models.state_dicts.published import Original, original_of

Layers: TypeAlias = keras.Layer | Sequence[keras.Layer] | Mapping[str, keras.Layer]

_WRAPPER = "module"  # What `DistributedDataParallel` puts around every module.


class NotLoaded(NamedTuple):
    missing: list[str]  # The keys that layers need, and the state dict lacks.
    unused: list[str]  # The keys that no layer takes.


def load_state_dict(
    layers: Layers,
    state_dict: Mapping[str, Any],
    library: str,
    *,
    strict: bool = True,
    axes: str | Sequence[int] | None = None,
    epsilon: float | None = None,
) -> NotLoaded:
    """Sets built layers' weights from those of a PyTorch network.

    It knows the sparse convolutions, `Linear`, batch, group and layer norm, and Keras's `Dense` and
    dense convolutions. Nothing is changed unless everything fits.

    Args:
        layers: A [published network](porting.md#published-networks), which knows the original's
            names. Or any other model or list, whose layers are
            [paired](porting.md#pairing-layers-with-modules) with the modules by name or in order.
            Or a dict from a module's name, such as `"encoder.0"`, to a layer, a model or a list.
        state_dict: A mapping from keys to NumPy arrays, in the shapes that `library` uses. The
            prefix `module.`, which training on several GPUs adds, is ignored.
        library: `"sparseconvnet"`, `"minkowskiengine"`, `"torchsparse"`, `"spconv"` for its version
            2, `"spconv1"`, `"openpcdet"` or `"pointcept"`.
        strict: Every layer must find its module, and every key its layer.
        axes: The order of the source's axes, given that ours are x, y, z. Pass letters such as
            `"zyx"`, or the numbers of our axes. The default is `"zyx"` for OpenPCDet, and our own
            order for the other libraries. A model that attends takes only our own order.
        epsilon: The source's epsilon, which is set on every norm that is loaded. It is required if
            any of those norms still has Keras's default. A published network's norms keep their
            original's.

    Returns:
        Two lists of keys: `missing` from the state dict, and `unused` by the layers. Both are empty
        if `strict`. Layers that were left as they were are also named in a warning.

    >>> layer = tso.layers.SubmanifoldConv(8, 3, use_bias=False)
    >>> _ = layer(tso.layers.GridInput(4, 3))
    >>> tso.load_state_dict({"stem": layer}, {"stem.weight": np.ones((8, 3, 3, 3, 4))}, "spconv")
    NotLoaded(missing=[], unused=[])
    >>> float(layer.kernel[0, 0, 0, 0, 0])
    1.0
    """
    library = checked_choice(str(library).lower(), "library", LIBRARIES)
    order = _checked_axes("zyx" if axes is None and library == OPENPCDET else axes)
    sources = partial(sources_of, library=library, axes=order)
    arrays = arrays_of(state_dict)
    groups = dict(layers) if isinstance(layers, Mapping) else {"": layers}
    original = original_of(layers)
    if original is not None and library != original.library:
        raise ValueError(
            f"`library` must be {original.library!r} for {type(layers).__name__}, "
            f"but is {library!r}."
        )

    pairs, unread = _pair_all(groups, arrays, library, sources)
    wanted = [
        (key_of(module, source.name), layer, source)
        for module, layer in pairs
        for source in sources(layer)
    ]
    needed = {key for key, _, _ in wanted}
    left = NotLoaded(sorted(needed - arrays.keys()), sorted(arrays.keys() - needed - unread))
    _require_allowed(left, sorted(needed & arrays.keys()), strict)
    wanted = [each for each in wanted if each[0] in arrays]
    changes = [
        (source.weight, _converted(arrays[key], key, layer, source, library))
        for key, layer, source in wanted
    ]

    loaded = list(dict.fromkeys(layer for _, layer, _ in wanted))
    roots = keras.tree.flatten(list(groups.values()))
    _refuse_other_axes_for_attention(roots, order)
    published = _layers_of_published(roots, library)
    unpublished = [layer for layer in loaded if layer not in published]
    if epsilon is None:
        epsilons.require_stated(unpublished)
    else:
        epsilons.require_a_use(loaded, unpublished, float(epsilon))
        epsilons.require_settable(unpublished, roots, float(epsilon))
    if left.missing:
        warnings.warn(
            f"The state dict lacks {listed(left.missing)}, so those weights are left as they were.",
            stacklevel=2,
        )
    if epsilon is not None:
        epsilons.set_all(unpublished, roots, float(epsilon))
    for weight, values in changes:
        weight.assign(values.astype(weight.dtype))
    return left


def _checked_axes(axes: str | Sequence[int] | None) -> list[int] | None:
    if axes is None:
        return None
    numbers = ["xyz".find(axis) for axis in axes.lower()] if isinstance(axes, str) else list(axes)
    if sorted(numbers) != list(range(len(numbers))):
        raise ValueError(
            f'`axes` must name each axis once, as "zyx" or (2, 1, 0), but is {axes!r}.'
        )
    return numbers


def _pair_all(
    groups: Mapping[str, Any], arrays: Mapping[str, np.ndarray], library: str, sources: SourcesOf
) -> tuple[Pairs, set[str]]:
    """Also returns the keys that a published original has, but never reads."""
    modules, is_in_order = modules_of(arrays), has_pytorchs_order(arrays)
    is_wrapped = bool(modules) and len(_inside(modules, _WRAPPER)) == len(modules)
    pairs: Pairs = []
    unread: set[str] = set()
    for name, group in groups.items():
        own = list(layers_with_weights(group))
        # The user may have written a name with the wrapper's prefix, or without it.
        prefix = name
        if is_wrapped and not (name and _inside(modules, name)):
            prefix = f"{_WRAPPER}.{name}".rstrip(".")
        found = _inside(modules, prefix)
        _refuse_openpcdet_for_second(group, found, library)
        original = original_of(group)
        if original is not None and original.library == library:
            start = _start_of(original, prefix, found)
            unread |= {key for key in arrays if key.removeprefix(start).startswith(original.unread)}
            pairs += [
                (start + module, layer)
                for module, part in original.modules.items()
                for _, layer in layers_with_weights(part)
            ]
        elif name and not found:  # The keys that it lacks are reported under its layers' paths.
            pairs += [(f"{prefix}.{path}".rstrip("."), layer) for path, layer in own]
        else:
            pairs += pair(group, prefix, found, is_in_order, sources)
    return pairs, unread


def _inside(modules: Modules, prefix: str) -> Modules:
    start = key_of(prefix, "")
    return {name: arrays for name, arrays in modules.items() if f"{name}.".startswith(start)}


def _start_of(original: Original, prefix: str, modules: Modules) -> str:
    """What comes before the original's own names in the keys."""
    start, first = key_of(prefix, ""), next(iter(original.modules))
    if any(name.startswith(start + original.holder) for name in modules):
        start += original.holder
    holders = [name.removesuffix(f".{first}") for name in modules if name.endswith(f".{first}")]
    if holders and not any(start + name in modules for name in original.modules):
        raise ValueError(
            f"The state dict has this network's weights under {listed(holders)}. Pass "
            f"`{{{holders[0]!r}: model}}` as the layers, and `strict=False` to leave other keys."
        )
    return start


def _refuse_openpcdet_for_second(group: Any, modules: Modules, library: str) -> None:
    """The shapes fit, but the outputs would differ. docs/porting.md says how."""
    inner = [layer for root in keras.tree.flatten(group) for layer in all_layers(root)]
    is_openpcdets = library == OPENPCDET or any("conv_input" in m.split(".") for m in modules)
    if is_openpcdets and any(isinstance(layer, SecondBackbone) for layer in inner):
        raise ValueError(
            "SecondBackbone pads and folds its height differently from OpenPCDet's backbone, so "
            "that one's weights give other outputs in it. Load them into "
            "`tso.models.VoxelBackbone8x`."
        )


def _refuse_other_axes_for_attention(roots: Sequence[keras.Layer], order: list[int] | None) -> None:
    attends = any(isinstance(part, PatchAttention) for root in roots for part in all_layers(root))
    if attends and order is not None and order != sorted(order):
        raise ValueError(
            "`axes` reorders kernels, but attention's curves and rotary encoding would keep our "
            "order. Leave `axes` out, and give the model its positions in the source's order."
        )


def _require_allowed(left: NotLoaded, used: Sequence[str], strict: bool) -> None:
    """Even without `strict`, something must load, and each module loads whole or not at all."""
    missing, unused = left
    if used and not strict:
        modules = {key.rpartition(".")[0] for key in used}
        missing = [key for key in missing if key.rpartition(".")[0] in modules]
        terms = ("bias", "running_mean", "running_var")
        unused = sorted({key_of(module, name) for module in modules for name in terms} & {*unused})
    problems = []
    if missing:
        problems.append(f"The layers need {listed(missing)}, which the state dict lacks.")
    if unused:
        problems.append(f"No layer takes {listed(unused)}.")
    if problems:
        hint = " To load the modules that do have a layer, pass `strict=False`." if strict else ""
        raise ValueError(
            f"{' '.join(problems)} Check `library`, `use_bias` and the order of the layers.{hint}"
        )


def _converted(
    values: np.ndarray, key: str, layer: keras.Layer, source: Source, library: str
) -> np.ndarray:
    if values.shape not in source.shapes:
        raise ValueError(
            f"{key!r} must have shape {source.shapes[0]} to be {library}'s form of "
            f"{layer.name}'s {source.weight.name}, but has {values.shape}."
        )
    return source.convert(values)


def _layers_of_published(roots: Sequence[keras.Layer], library: str) -> set[keras.Layer]:
    """At any depth. They have their originals' settings."""
    originals = {model: original_of(model) for root in roots for model in all_layers(root)}
    return {
        layer
        for model, original in originals.items()
        if original is not None and original.library == library
        for layer in all_layers(model)
    }
