"""The window of a convolution or a pooling, which relates a fine grid to a coarse one.

Along each axis, `fine = stride * coarse + dilation * tap - pad`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tf_sparse_ops._ops.plumbing.checks import (
    INT32_MAX,
    Padding,
    Sizes,
    checked_padding,
    checked_sizes,
    per_axis,
)

MAX_TAPS = 4096


class Window(NamedTuple):
    """A window spelled out for each axis. The fields are the attributes of the `Rulebook` op."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str  # "valid", "same" or "explicit".
    explicit_padding: tuple[int, ...]  # Before and after for each axis, or empty.
    output_padding: tuple[int, ...] = ()
    transposed: bool = False  # The input is the coarse side.
    taps: tuple[int, ...] = ()  # Which of the window's taps are used. Empty for all.

    def spans(self) -> np.ndarray:
        """For each axis, the cells from the first tap to the last, both included."""
        return np.array(self.dilations, np.int64) * (np.array(self.size, np.int64) - 1) + 1

    def pads(self) -> np.ndarray:
        """`[axes, 2]`: explicit padding before and after, or zeros for named padding."""
        return np.array(self.explicit_padding or (0, 0) * len(self.size), np.int64).reshape(-1, 2)

    def fitted(self, fine: Any, backend: Any = np) -> tuple[Any, Any]:
        """Returns the padding before each axis, and the coarse extents.

        The op works these out itself. This is for code that needs them without running it.

        Args:
            fine: The fine side's extents as int64, with -1 for an unbounded axis.
            backend: NumPy or TensorFlow, whichever `fine` belongs to.
        """
        strides = np.array(self.strides, np.int64)
        if self.padding == "same":
            # How many cells lie from the last window's start to the end of the axis.
            last_step = backend.where(fine < 0, strides, (fine - 1) % strides + 1)
            before = backend.maximum(-last_step + self.spans(), 0) // 2
            coarse = (fine + (strides - 1)) // strides
        else:
            before = self.pads()[:, 0]
            coarse = (fine + (self.pads().sum(1) - self.spans())) // strides + 1
        return before, backend.where(fine < 0, fine, coarse)

    def is_centered(self) -> bool:
        """Whether a window of stride 1 reaches equally far to both sides along every axis."""
        reaches = [d * (k - 1) for k, d in zip(self.size, self.dilations, strict=True)]
        if self.padding == "same":
            return all(reach % 2 == 0 for reach in reaches)
        if self.padding == "valid":
            return not any(reaches)
        return reaches == [2 * before for before in self.explicit_padding[::2]]


def make_window(
    size: Sequence[int],
    strides: Sizes,
    padding: Padding,
    dilation_rate: Sizes,
    output_padding: Sizes | None = None,
    *,
    transposed: bool = False,
) -> Window:
    """Checks the arguments of a window whose `size` is already given for each axis."""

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


def require_within_limits(window: Window) -> None:
    """The op's own limits, for a layer to check when it is built and not at the first batch."""
    if math.prod(window.size) > MAX_TAPS:
        raise ValueError(
            f"A kernel may have at most {MAX_TAPS:,} taps, but its size is {window.size}."
        )
    for size, dilation in zip(window.size, window.dilations, strict=True):
        span = dilation * (size - 1) + 1
        if span > INT32_MAX:
            raise ValueError(
                f"A window must span fewer than 2^31 cells, but size {size} with `dilation_rate` "
                f"{dilation} spans {span}."
            )


def pooling_window(
    ndim: int,
    size: Sizes,
    strides: Sizes | None,
    padding: Padding,
    dilation_rate: Sizes,
    name: str = "pool_size",
) -> Window:
    """A window whose size is the argument `name`, not a kernel's. Strides default to the size."""
    sizes = per_axis(checked_sizes(size, name), name, ndim)
    return make_window(sizes, sizes if strides is None else strides, padding, dilation_rate)
