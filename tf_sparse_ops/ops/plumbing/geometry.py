"""Checks a window's arguments and spells them out for each axis."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Sizes = int | Sequence[int]
Padding = str | int | Sequence[int | Sequence[int]]


class Window(NamedTuple):
    """The attributes of the rulebook op."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str
    explicit_padding: tuple[int, ...]
    output_padding: tuple[int, ...] = ()
    transposed: bool = False
    taps: tuple[int, ...] = ()

    def spans(self) -> np.ndarray:
        return np.array(self.dilations, np.int64) * (np.array(self.size, np.int64) - 1) + 1

    def pads(self) -> np.ndarray:
        """Before and after for each axis, as far as they do not depend on the extent."""
        return np.array(self.explicit_padding or (0, 0) * len(self.size), np.int64).reshape(-1, 2)

    def fitted(self, fine: Any, math: Any = np) -> tuple[Any, Any]:
        """From int64 fine extents, the padding before each axis and the coarse extents.

        The op decides these. This is for code that must know them without it. `math` is NumPy or
        TensorFlow.
        """
        strides = np.array(self.strides, np.int64)
        if self.padding == "same":
            last_step = math.where(fine < 0, strides, (fine - 1) % strides + 1)
            before, coarse = math.maximum(-last_step + self.spans(), 0) // 2, -(-fine // strides)
        else:
            before = self.pads()[:, 0]
            coarse = (fine + (self.pads().sum(1) - self.spans())) // strides + 1
        return before, math.where(fine < 0, fine, coarse)

    def is_centered(self) -> bool:
        """Whether the offsets are their own mirror image, at stride 1."""
        reaches = [d * (k - 1) for k, d in zip(self.size, self.dilations, strict=True)]
        before = {"valid": [0] * len(reaches), "same": [reach // 2 for reach in reaches]}.get(
            self.padding, self.explicit_padding[::2]
        )
        return reaches == [2 * pad for pad in before]


def checked_int(value: Any, name: str, least: int = 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"`{name}` must be made of integers, but has {value!r}.") from None
    if number < least:
        raise ValueError(f"`{name}` must be at least {least}, but is {number}.")
    return number


def checked_choice(value: str, name: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {choices}, but is {value!r}.")
    return value


def _is_sequence(value: Any) -> bool:
    return (
        not isinstance(value, str) and hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    )


def checked_sizes(value: Sizes, name: str, least: int = 1) -> Any:
    """An int, or a tuple of them."""
    if _is_sequence(value):
        return tuple(checked_int(part, name, least) for part in value)  # type: ignore[union-attr]
    return checked_int(value, name, least)


def checked_padding(padding: Padding) -> Any:
    """A name, an int, or a tuple of ints and pairs."""
    if isinstance(padding, str):
        if padding.lower() not in ("valid", "same"):
            raise ValueError(f'`padding` must be "valid", "same" or integers, but is {padding!r}.')
        return padding.lower()
    if not _is_sequence(padding):
        return checked_int(padding, "padding", 0)
    axes = tuple(checked_sizes(axis, "padding", 0) for axis in padding)  # type: ignore[union-attr]
    if any(isinstance(axis, tuple) and len(axis) != 2 for axis in axes):
        raise ValueError(
            f"`padding` must be an int or (before, after) for each axis, but is {axes}."
        )
    return axes


def per_axis(value: Any, name: str, ndim: int) -> tuple[Any, ...]:
    """Spells out a checked value."""
    if not isinstance(value, tuple):
        return (value,) * ndim
    if len(value) != ndim:
        raise ValueError(
            f"`{name}` must be an int or have {ndim} values, one an axis, but is {value}."
        )
    return value


def make_window(
    size: Sequence[int],
    strides: Sizes,
    padding: Padding,
    dilation_rate: Sizes,
    output_padding: Sizes | None = None,
    *,
    transposed: bool = False,
) -> Window:
    def spelled_out(value: Sizes, name: str, least: int = 1) -> tuple[int, ...]:
        return per_axis(checked_sizes(value, name, least), name, len(size))

    padding = checked_padding(padding)
    pads: list[int] = []
    if not isinstance(padding, str):
        for axis in per_axis(padding, "padding", len(size)):
            pads += per_axis(axis, "padding", 2)
        padding = "explicit"
    return Window(
        tuple(size),
        spelled_out(strides, "strides"),
        spelled_out(dilation_rate, "dilation_rate"),
        padding,
        tuple(pads),
        () if output_padding is None else spelled_out(output_padding, "output_padding", 0),
        transposed,
    )


def pooling_window(
    ndim: int,
    size: Sizes,
    strides: Sizes | None,
    padding: Padding,
    dilation_rate: Sizes,
    name: str = "pool_size",
) -> Window:
    """For a size that comes from an argument, not from a kernel. Strides default to it."""
    sizes = per_axis(checked_sizes(size, name), name, ndim)
    return make_window(sizes, sizes if strides is None else strides, padding, dilation_rate)
