"""What is known of each tensor while a model's graph is read.

Every row has an anchor in space: a point's is the point itself, and a site's is its voxel's low
corner. A row's reach is the box around its anchor that holds every point that its value, or its
being there at all, depends on. For example, a site of size 0.5 reaches from 0 to 0.5. After a
convolution of size 3 it reaches from -0.5 to 1. A point that reads that site lies up to 0.5 above
the anchor, and so reaches from -1 to 1.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


@dataclass(frozen=True)
class Span:
    """A box of offsets, in the points' units. Each end is a number, or one for each axis."""

    low: Any = 0.0
    high: Any = 0.0

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def __neg__(self) -> "Span":
        return Span(-self.high, -self.low)

    def __or__(self, other: "Span") -> "Span":
        return Span(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


@dataclass(frozen=True)
class Frame:
    """How to read a tensor of positions. A leading column of sample indices is left out.

    The value v in column j stands for `origin[j] + unit[j] * v` on axis `axes[j]` of the points.
    That place is `slack` from the row's anchor, because v may have been rounded down.
    """

    ndim: int
    axes: np.ndarray
    unit: np.ndarray
    origin: np.ndarray
    slack: Span  # With an entry for each column.

    @classmethod
    def of_input(cls, ndim: int) -> "Frame":
        zeros = np.zeros(ndim)
        return cls(ndim, np.arange(ndim), np.ones(ndim), zeros, Span(zeros, zeros))

    def plus(self, values: Any) -> "Frame":
        return replace(self, origin=self.origin - self.unit * values)

    def divided(self, values: Any) -> "Frame":
        return replace(self, unit=self.unit * values)

    def widened(self, low: Any, high: Any) -> "Frame":
        """For values that lie from `low` to `high` units off the present ones."""
        return replace(self, slack=self.slack + Span(self.unit * low, self.unit * high))

    def columns(self, chosen: Any) -> "Frame":
        slack = Span(self.slack.low[chosen], self.slack.high[chosen])
        return Frame(self.ndim, self.axes[chosen], self.unit[chosen], self.origin[chosen], slack)

    def anchored(self) -> "Frame":
        """For rows whose anchors are these very positions."""
        zeros = np.zeros_like(self.unit)
        return replace(self, slack=Span(zeros, zeros))

    def seen_through(self, link: Span) -> "Frame":
        low, high = (np.broadcast_to(end, self.ndim)[self.axes] for end in (link.low, link.high))
        return replace(self, slack=self.slack + Span(low, high))

    def has_scale_of(self, other: "Frame") -> bool:
        return np.array_equal(self.axes, other.axes) and np.allclose(
            self.unit, other.unit, 1e-12, 0
        )

    def link_to(self, sites: "Frame") -> Span:
        """From a row to the site at its position. It has no bound on an axis without a column."""
        if not self.has_scale_of(sites):
            raise Unbounded("matches positions whose voxels differ in size")
        low, high = np.full(self.ndim, -np.inf), np.full(self.ndim, np.inf)
        low[self.axes] = self.slack.low + (sites.origin - self.origin)
        high[self.axes] = self.slack.high + (sites.origin - self.origin)
        return Span(low, high)


@dataclass(frozen=True)
class Rows:
    """A tensor with a row for each point or site, along the axis whose size the graph lacks."""

    reach: Span = Span()
    frame: Frame | None = None  # If its values are positions.
    link: Span | None = None  # If they number other rows: where the anchors of those lie.
    is_dense: bool = False  # Its rows lie along several axes, as after `to_dense`.


class Whole(NamedTuple):
    """A tensor that may depend on any point. It does no harm unless the output reads it."""

    cause: str


class Sizes:
    """A tensor that is computed from sizes, such as the number of points."""


Known = Rows | Whole | Sizes | None  # `None` is for constants and weights.


class Unbounded(Exception):
    """Raised by an op's rule. The message ends a sentence that starts with the op's name."""


class Node(NamedTuple):
    """An op, as its rule sees it."""

    op: tf.Operation
    inputs: list[Known]
    constant: Callable[[int], np.ndarray]  # The value of an input that is the same for any points.

    def rows(self, index: int) -> Rows:
        return as_rows(self.inputs[index])

    def frame(self, index: int) -> Frame:
        frame = self.rows(index).frame
        if frame is None:
            raise Unbounded("takes positions that are not just the points, shifted and scaled")
        return frame


def as_rows(known: Known) -> Rows:
    if isinstance(known, Sizes):
        raise Unbounded("computes with the number of points or sites, or with random values")
    return known if isinstance(known, Rows) else Rows()


def combined(inputs: Iterable[Known]) -> Rows:
    """For a result whose every row comes from the same row of each input."""
    reaches = [as_rows(known).reach for known in inputs if known is not None]
    return Rows(functools.reduce(Span.__or__, reaches) if reaches else Span())


def gathered(values: Rows, numbers: Rows) -> Rows:
    """For a result whose rows read the rows of `values` that `numbers` names."""
    link = _link_of(numbers)
    return Rows(
        numbers.reach | (values.reach + link),
        values.frame and values.frame.seen_through(link),
        values.link and values.link + link,
    )


def scattered(values: Rows, numbers: Rows) -> Rows:
    """For a result whose rows read the rows of `values` that name them in `numbers`."""
    return Rows((values.reach | numbers.reach) + -_link_of(numbers))


def _link_of(numbers: Rows) -> Span:
    if numbers.link is None:
        raise Unbounded("chooses rows by numbers that none of our ops made")
    return numbers.link


def joined(parts: list[Rows]) -> Rows:
    """For the rows of several tensors, one after another."""
    first = parts[0].frame
    agree = first is not None and all(
        part.frame is not None
        and part.frame.has_scale_of(first)
        and np.array_equal(part.frame.origin, first.origin)
        for part in parts
    )
    if first is None or not agree:
        return combined(parts)
    slack = functools.reduce(Span.__or__, [part.frame.slack for part in parts if part.frame])
    return replace(combined(parts), frame=replace(first, slack=slack))
