"""Finds the module of a state dict that each layer takes, or refuses where that cannot be known."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import keras

from tf_sparse_ops.layers.nesting import all_layers, parts_of
from tf_sparse_ops.models.state_dicts.keys import (
    Modules,
    are_ordered_by_number,
    by_number,
    key_of,
    listed,
)
from tf_sparse_ops.models.state_dicts.layouts import Source

Pairs = list[tuple[str, keras.Layer]]
SourcesOf = Callable[[keras.Layer], list[Source]]

_CURE = 'Pass a dict from the names of modules to layers, such as `{"block.conv1": layer}`.'


def layers_with_weights(group: Any, path: str = "") -> Iterator[tuple[str, keras.Layer]]:
    """Depth first, in the order of their attributes and with their paths, as PyTorch lists modules.

    A layer that no attribute holds goes by its name.
    """
    if isinstance(group, list | tuple):
        for layer in group:
            yield from layers_with_weights(layer, key_of(path, getattr(layer, "name", "")))
        return
    if not isinstance(group, keras.Layer):
        raise TypeError(f"`layers` must hold Keras layers, but has {group!r}.")
    if not group.built:
        raise ValueError(f"{group.name} has no weights yet. Call it on a grid or an input first.")
    inner = {key: layer for key, layer in parts_of(group).items() if layer.weights}
    inner_weights = {id(weight) for layer in inner.values() for weight in layer.weights}
    if len(group.weights) > len(inner_weights):  # It has weights of its own.
        yield path, group
    is_graph = isinstance(group, keras.Sequential | keras.Function)
    for key, layer in inner.items():
        yield from layers_with_weights(layer, key_of(path, layer.name if is_graph else key))


def pair(
    group: Any, prefix: str, modules: Modules, is_in_order: bool, sources_of: SourcesOf
) -> Pairs:
    """Each layer with weights, after the name of its module.

    Args:
        group: A layer, or a list of them.
        prefix: The module that `group` stands for.
        modules: Those inside that one.
        is_in_order: They are still in PyTorch's order.
        sources_of: What a layer needs.
    """
    paths: dict[keras.Layer, str] = {}
    for path, layer in layers_with_weights(group):
        paths.setdefault(layer, path)
    layers = list(paths)
    for start in _shared_starts(modules, prefix):
        for names in (list(paths.values()), [layer.name for layer in layers]):
            own = {key_of(start, name): layer for name, layer in zip(names, layers, strict=True)}
            if len(own) == len(layers) and (own.keys() <= modules.keys() or _is_part(modules, own)):
                return list(own.items())

    if len(modules) < len(layers):
        where = f" in {prefix!r}" if prefix else ""
        raise ValueError(
            f"The state dict has {len(modules)} modules{where}, {listed(list(modules))}, for "
            f"{len(layers)} layers, {listed([layer.name for layer in layers])}. To load only "
            "some layers, pass a list or a dict of those."
        )
    _refuse_like_branches(group, sources_of)
    if is_in_order:
        pairs = _pair_in_order(layers, modules, sources_of)
    elif are_ordered_by_number(list(modules), modules):
        numbered = {name: modules[name] for name in by_number(modules)}
        pairs = _pair_in_order(layers, numbered, sources_of)
    else:
        pairs = _pair_by_shape(layers, modules, sources_of)
    _refuse_against_names(pairs, paths, modules, sources_of)
    return pairs


def _shared_starts(modules: Modules, prefix: str) -> Iterator[str]:
    """`prefix`, and each longer path that all modules begin with, such as `_orig_mod`."""
    yield prefix
    start = prefix
    paths = [name.removeprefix(key_of(prefix, "")).split(".") for name in modules]
    for steps in zip(*paths, strict=False):
        if len(set(steps)) > 1:
            return
        start = key_of(start, steps[0])
        yield start


def _is_part(modules: Modules, names: Mapping[str, Any]) -> bool:
    return bool(modules) and modules.keys() <= names.keys()


def _pair_in_order(layers: Sequence[keras.Layer], modules: Modules, sources_of: SourcesOf) -> Pairs:
    """Where modules are left over, only one choice of them may fit the layers."""

    def first_fits(takers: Sequence[keras.Layer], names: Iterator[str]) -> list[str | None]:
        needs = [sources_of(layer) for layer in takers]
        return [next((n for n in names if _fits(modules[n], need)), None) for need in needs]

    earliest = first_fits(layers, iter(modules))
    if None in earliest:  # The caller's checks will name the keys or the shapes that are wrong.
        return list(zip(modules, layers, strict=False))
    latest = first_fits(layers[::-1], reversed(modules))[::-1]
    for layer, first, last in zip(layers, earliest, latest, strict=True):
        if first != last:
            raise ValueError(
                f"The state dict has {len(modules)} modules for {len(layers)} layers, and "
                f"{layer.name} could take {first!r} as well as {last!r}. {_CURE}"
            )
    return [(str(name), layer) for name, layer in zip(earliest, layers, strict=True)]


def _refuse_against_names(
    pairs: Pairs, paths: Mapping[keras.Layer, str], modules: Modules, sources_of: SourcesOf
) -> None:
    """A layer that is named after a module which fits it must not get another one."""

    def bears(module: str, name: str) -> bool:
        # Places in a list say nothing, since PyTorch also counts modules that have no weights.
        module, name = (re.sub(r"\b\d+\b", "0", text) for text in (module, name))
        return f".{module}".endswith(f".{name}")

    for given, layer in pairs:
        names = [paths[layer], layer.name]
        if any(bears(given, name) for name in names):
            continue
        for module, arrays in modules.items():
            if any(bears(module, name) for name in names) and _fits(arrays, sources_of(layer)):
                raise ValueError(
                    f"{layer.name} has the name of the module {module!r}, but the order of the "
                    f"modules gives it {given!r}, and not all the names match. {_CURE}"
                )


def _pair_by_shape(layers: Sequence[keras.Layer], modules: Modules, sources_of: SourcesOf) -> Pairs:
    """Without an order, a layer takes the module that fits it. Like ones go by their numbers."""
    takers: dict[tuple[str, ...], list[keras.Layer]] = {}
    for layer in layers:
        sources = sources_of(layer)
        fitting = [name for name, arrays in modules.items() if _fits(arrays, sources)]
        if not fitting:
            needs = {source.name: source.shapes[0] for source in sources}
            raise ValueError(
                f"No module of the state dict fits {layer.name}, which needs just {needs}. Check "
                "`library`, the layer's sizes and `use_bias`."
            )
        takers.setdefault(tuple(by_number(fitting)), []).append(layer)
    pairs: dict[str, keras.Layer] = {}
    for names, alike in takers.items():
        is_known = len(names) == len(alike) and are_ordered_by_number(names, modules)
        if not is_known or pairs.keys() & names:
            raise ValueError(
                "The state dict's keys are sorted or shuffled, as those of a safetensors file are, "
                f"so nothing tells which of {listed(names)} goes to which of "
                f"{listed([layer.name for layer in alike])}. {_CURE}"
            )
        pairs |= zip(names, alike, strict=True)
    return list(pairs.items())


def _fits(arrays: Mapping[str, Any], sources: Sequence[Source]) -> bool:
    return arrays.keys() == {source.name for source in sources} and all(
        arrays[source.name].shape in source.shapes for source in sources
    )


def _refuse_like_branches(group: Any, sources_of: SourcesOf) -> None:
    """Keras lists the branches of a Functional model in an order that its author never chose."""

    def forms(part: keras.Layer) -> set[Any]:
        return {
            tuple((source.name, source.shapes[0]) for source in sources_of(layer))
            for _, layer in layers_with_weights(part)
        }

    for model in (inner for outer in keras.tree.flatten(group) for inner in all_layers(outer)):
        if not isinstance(model, keras.Function):
            continue
        parts = {part.name: forms(part) for part in model.layers if part.weights}
        alike = [(a, b) for a, b in combinations(parts, 2) if parts[a] & parts[b]]
        upstream = _upstream_in(model) if alike else {}
        for first, second in alike:
            if first not in upstream.get(second, ()):
                raise ValueError(
                    f"{first} and {second} have weights of one shape, and {model.name} does not "
                    f"show that one comes after the other, so they could be swapped. {_CURE}"
                )


def _upstream_in(model: keras.Model) -> dict[str, set[str]]:
    """For each layer, the names of all those that its inputs have passed through."""
    try:
        entries = model.get_config()["layers"]  # The only public view of a model's connections.
    except (NotImplementedError, TypeError):  # Some layer has no config.
        return {}
    upstream: dict[str, set[str]] = {}
    for entry in entries:
        feeders = set(_feeders(entry["inbound_nodes"]))
        upstream[entry["name"]] = feeders.union(*(upstream.get(name, ()) for name in feeders))
    return upstream


def _feeders(config: Any) -> Iterator[str]:
    if isinstance(config, dict) and "keras_history" in config:
        yield config["keras_history"][0]
    elif isinstance(config, dict | list | tuple):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _feeders(part)
