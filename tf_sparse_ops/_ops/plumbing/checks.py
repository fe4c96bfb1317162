"""Checks settings: the plain Python arguments of functions and layers, such as sizes and modes.

Each `checked_...` function returns the value in one standard form, or raises an error that names
the argument.
"""

import operator
from collections.abc import Sequence
from typing import Any

Sizes = int | Sequence[int]
Padding = str | int | Sequence[int | Sequence[int]]

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


def checked_int(value: Any, name: str, least: int = 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"`{name}` must be made of integers, but has {value!r}.") from None
    if number < least:
        raise ValueError(f"`{name}` must be at least {least}, but is {number}.")
    return number


def checked_int32(value: Any, name: str, least: int = 1) -> int:
    """For a number of cells. Positions and extents are int32, so a larger one would wrap."""
    number = checked_int(value, name, least)
    if number > INT32_MAX:
        raise ValueError(f"`{name}` must be within int32, at most 2^31 - 1, but is {number}.")
    return number


def checked_share(value: float, name: str) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"`{name}` must be from 0 to 1, but is {value!r}.")
    return float(value)


def checked_choice(value: str, name: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {choices}, but is {value!r}.")
    return value


def _is_sequence(value: Any) -> bool:
    """True for lists, tuples and arrays, but not for a string or an array of rank 0."""
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return False
    return getattr(value, "ndim", 1) > 0


def checked_sizes(value: Any, name: str, least: int = 1) -> Any:
    """Returns an int that serves every axis, or a tuple with an int for each."""
    if _is_sequence(value):
        return tuple(checked_int32(part, name, least) for part in value)
    return checked_int32(value, name, least)


def checked_padding(padding: Any) -> Any:
    """Returns `"valid"`, `"same"`, an int, or a tuple with an int or a pair for each axis."""
    if isinstance(padding, str):
        if padding.lower() not in ("valid", "same"):
            raise ValueError(f'`padding` must be "valid", "same" or integers, but is {padding!r}.')
        return padding.lower()
    if not _is_sequence(padding):
        return checked_int32(padding, "padding", 0)
    axes = tuple(checked_sizes(axis, "padding", 0) for axis in padding)
    if any(isinstance(axis, tuple) and len(axis) != 2 for axis in axes):
        raise ValueError(
            f"`padding` must be an int or (before, after) for each axis, but is {axes}."
        )
    return axes


def per_axis(value: Any, name: str, ndim: int) -> tuple[Any, ...]:
    """Turns a checked value, which may be one for all axes, into a tuple with one for each."""
    if not isinstance(value, tuple):
        return (value,) * ndim
    if len(value) != ndim:
        raise ValueError(
            f"`{name}` must be an int or have {ndim} values, one an axis, but is {value}."
        )
    return value
