"""The keys of a state dict: which are weights, how they group, and whether their order tells."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

Modules = dict[str, dict[str, np.ndarray]]  # By a module's name, and then by the end of the key.

_LISTED = 6  # The names that a message shows.


def key_of(module: str, name: str) -> str:
    return f"{module}.{name}" if module else name


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"{list(names[:_LISTED])}{more}"


def arrays_of(state_dict: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Without batch norm's counters. A whole checkpoint is refused."""
    entries = dict(state_dict)
    holders = [] if _has_weights(entries) else _holders_in(entries, "state_dict")
    if holders:
        raise ValueError(
            f"This is a whole checkpoint, with the entries {listed(list(entries))}. Pass the one "
            f"that holds the weights: {' or '.join(holders)}."
        )
    return {
        key: np.asarray(values)
        for key, values in entries.items()
        if not key.endswith("num_batches_tracked")
    }


def _has_weights(entries: Mapping[Any, Any]) -> bool:
    return any(str(key).rpartition(".")[2] in ("weight", "kernel") for key in entries)


def _holders_in(entries: Mapping[Any, Any], path: str) -> list[str]:
    """The expression for each state dict inside, at any depth."""
    holders = []
    for key, value in entries.items():
        inner = f"{path}[{key!r}]"
        if isinstance(value, np.ndarray) and value.shape == () and value.dtype == object:
            value, inner = value.item(), f"{inner}.item()"  # As `np.savez` stores a dict.
        if isinstance(value, Mapping):
            holders += [inner] if _has_weights(value) else _holders_in(value, inner)
    return holders


def modules_of(arrays: Mapping[str, np.ndarray]) -> Modules:
    modules: Modules = {}
    for key, values in arrays.items():
        module, _, name = key.rpartition(".")
        modules.setdefault(module, {})[name] = values
    return modules


def has_pytorchs_order(arrays: Mapping[str, np.ndarray]) -> bool:
    """False if the keys may have been sorted or shuffled since PyTorch listed them."""
    # A safetensors file sorts by dtype, and then by name.
    dtypes = {values.dtype for values in arrays.values()}
    by_dtype = [[key for key in arrays if arrays[key].dtype == dtype] for dtype in dtypes]
    if all(keys in (sorted(keys), by_number(keys)) for keys in by_dtype):
        return False
    modules = modules_of(arrays)
    if list(arrays) != [key_of(module, name) for module in modules for name in modules[module]]:
        return False  # PyTorch keeps a module's keys together.
    if any(len(names) > 1 for names in modules.values()):
        return True
    # Modules of one key each show a shuffle only by their numbers.
    forks = [_fork(*pair)[1:] for pair in pairwise(modules)]
    return not any(a.isdecimal() and b.isdecimal() and int(a) > int(b) for a, b in forks)


def by_number(names: Iterable[str]) -> list[str]:
    """Sorted, with 2 before 10."""

    def pieces(name: str) -> list[Any]:
        return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]

    return sorted(names, key=pieces)


def are_ordered_by_number(modules: Sequence[str], everything: Iterable[str]) -> bool:
    """Whether they part only where all modules' names differ by a number alone, as in a list.

    Among `up2`, `up1` and `down1`, someone chose the names, and their numbers may run either way.
    """
    paths = [module.split(".") for module in everything]
    for pair in pairwise(by_number(modules)):
        shared, *branches = _fork(*pair)
        depth = len(shared)
        branches += [path[depth] for path in paths if path[:depth] == shared and path[depth:]]
        if len({re.sub(r"\d+$", "0", branch) for branch in branches}) > 1:
            return False
    return True


def _fork(first: str, second: str) -> tuple[list[str], str, str]:
    """The path that two modules share, and the next step of each."""
    a, b = [*first.split("."), ""], [*second.split("."), ""]
    depth = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(a) - 1)
    return a[:depth], a[depth], b[depth]
