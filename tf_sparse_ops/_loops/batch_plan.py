"""Decides how `tso.batch` joins each tensor of an element, from `join` and the dataset's spec."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GRID_KEYS
from tf_sparse_ops._ops.plumbing.checks import checked_choice

Path = tuple[Hashable, ...]  # The keys and indices that lead to a part of an element.

_JOINS = ("concat", "stack", "pad", "site", "padded_site")
_GRID_JOINS = {"features": "concat", "coords": "concat", "shape": "stack"}


class Join(NamedTuple):
    """What happens to one tensor."""

    layout: str  # "concat", "stack" or "pad".
    padding_value: Any = None  # None for zeros.
    site_of: Path | None = None  # The grid whose rows the tensor holds, if it is a `site`.


class BatchPlan(NamedTuple):
    grids: list[Path]
    joins: dict[Path, Join]


def map_leaves(function: Callable[[Path, Any], Any], nest: Any, path: Path = ()) -> Any:
    """Rebuilds a nest of dicts and tuples from `function(path, leaf)`."""
    if isinstance(nest, Mapping):
        is_grid = all(key in nest for key in GRID_KEYS)
        rebuilt = {}
        for key, part in nest.items():
            # `tf.data` takes a `shape` that is written as a tuple for a nest of scalars.
            if is_grid and key in GRID_KEYS:
                rebuilt[key] = function((*path, key), part)
            else:
                rebuilt[key] = map_leaves(function, part, (*path, key))
        return rebuilt
    if isinstance(nest, tuple):
        parts = [map_leaves(function, part, (*path, index)) for index, part in enumerate(nest)]
        return type(nest)(*parts) if hasattr(nest, "_fields") else tuple(parts)
    return function(path, nest)


def leaves_of(nest: Any) -> dict[Path, Any]:
    leaves: dict[Path, Any] = {}
    map_leaves(leaves.__setitem__, nest)
    return leaves


def plan_batch(element_spec: Any, join: Any, padding_values: Any) -> BatchPlan:
    specs = leaves_of(element_spec)
    parents = dict.fromkeys(path[:-1] for path in specs)
    grids = [path for path in parents if all((*path, key) in specs for key in GRID_KEYS)]
    if not grids:
        raise TypeError(f"`dataset` must hold a grid, but its elements are {element_spec}.")
    named = _by_path(join, element_spec, "join")
    paddings = _by_path(padding_values, element_spec, "padding_values")

    plan = BatchPlan(grids, {})
    for path, spec in specs.items():
        key_in_grid = path[-1] if path[:-1] in grids else None
        if key_in_grid in GRID_KEYS:
            plan.joins[path] = Join(_GRID_JOINS[str(key_in_grid)])
        elif path in named:
            plan.joins[path] = _named_join(named[path], path, spec, paddings.get(path), grids)
        elif key_in_grid != "site" and _is_array_of_integers(spec):
            raise ValueError(
                f"`join` must name {_describe(path)}, since integers may be labels or rows of a "
                'grid. Give "site" for the `site` from `voxelize`, which must be renumbered, and '
                '"concat", "stack" or "pad" for labels, as in `join=(None, "site")`.'
            )
        else:
            plan.joins[path] = Join(_default_layout(path, spec))
        # A name that was meant for the labels around a grid's own `site` sets only its layout.
        if key_in_grid == "site":
            plan.joins[path] = Join(plan.joins[path].layout, -1, site_of=path[:-1])
    return plan


def _named_join(name: Any, path: Path, spec: Any, padding_value: Any, grids: list[Path]) -> Join:
    checked_choice(name, "join", _JOINS)
    if name == "stack":
        return Join("stack")
    if not isinstance(spec, tf.TensorSpec | tf.RaggedTensorSpec) or not spec.shape.rank:
        raise ValueError(
            f'To be joined by "{name}", {_describe(path)} must be a dense or ragged tensor with a '
            f"known rank of at least 1, but is {spec}."
        )
    if name in ("concat", "pad"):
        return Join(name, padding_value)
    if not spec.dtype.is_integer:
        raise TypeError(f"A `site` holds integers, but {_describe(path)} is {spec.dtype.name}.")
    layout = "pad" if name == "padded_site" else _default_layout(path, spec)
    return Join(layout, -1, _nearest_grid(path, grids))


def _default_layout(path: Path, spec: Any) -> str:
    if not isinstance(spec, tf.TensorSpec):
        return "stack"
    if spec.shape.rank is None:
        raise ValueError(
            f"Each tensor needs a known rank to be batched, but {_describe(path)} has none. Use "
            "`tf.ensure_shape`, with `None` for a count of sites or points."
        )
    return "concat" if spec.shape.rank > 0 and spec.shape[0] is None else "stack"


def _is_array_of_integers(spec: Any) -> bool:
    is_array = isinstance(spec, tf.TensorSpec | tf.RaggedTensorSpec) and spec.shape.rank != 0
    return is_array and spec.dtype.is_integer


def _nearest_grid(path: Path, grids: list[Path]) -> Path:
    """The grid that holds a `site`, or else the only one in the innermost nest that holds any."""
    if path[:-1] in grids:
        return path[:-1]
    for depth in reversed(range(len(path))):
        inside = [grid for grid in grids if grid[:depth] == path[:depth]]
        if inside:
            break
    if len(inside) > 1:
        raise ValueError(
            f"The `site` {_describe(path)} could belong to any of {len(inside)} grids. Put it in a "
            'tuple with its own, or inside it: {**grid, "site": site}.'
        )
    return inside[0]


def _by_path(choices: Any, spec: Any, name: str, path: Path = ()) -> dict[Path, Any]:
    """Reads an argument that is nested like an element. A single value serves a whole part."""
    if choices is None:
        return {}
    if isinstance(choices, Mapping):
        fits = isinstance(spec, Mapping) and set(choices) <= set(spec)
        parts = list(choices.items())
    elif isinstance(choices, list | tuple):
        fits = isinstance(spec, tuple) and len(choices) == len(spec)
        parts = list(enumerate(choices))
    else:
        return {(*path, *leaf): choices for leaf in leaves_of(spec)}
    if not fits:
        raise ValueError(
            f"`{name}` must be nested like an element, but has {choices!r} where {_describe(path)} "
            f"is {spec}."
        )
    found: dict[Path, Any] = {}
    for key, part in parts:
        found |= _by_path(part, spec[key], name, (*path, key))
    return found


def _describe(path: Path) -> str:
    return "element" + "".join(f"[{key!r}]" for key in path)
