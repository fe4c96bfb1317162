"""Finds the module of a state dict that each layer takes, or refuses where that cannot be known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import keras

from tf_sparse_ops.layers.nesting import all_layers, parts_of
from tf_sparse_ops.porting.keys import Modules, are_ordered_by_number, by_number, key_of, listed
from tf_sparse_ops.porting.layouts import Source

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
    for names in (list(paths.values()), [layer.name for layer in layers]):
        own = {key_of(prefix, name): layer for name, layer in zip(names, layers, strict=True)}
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
        return list(zip(modules, layers, strict=False))
    if are_ordered_by_number(list(modules), modules):
        return list(zip(by_number(modules), layers, strict=False))
    return _pair_by_shape(layers, modules, sources_of)


def _is_part(modules: Modules, names: Mapping[str, Any]) -> bool:
    return bool(modules) and modules.keys() <= names.keys()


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
