"""What is known of each tensor while a model's graph is read.

Every row has an anchor in space: a point's is the point itself, and a site's is its voxel's low
corner. A row's reach is the box around its anchor that holds every point that its value, or its
being there at all, depends on. For example, a site of size 0.5 reaches from 0 to 0.5. After a
convolution of size 3 it reaches from -0.5 to 1. A point that reads that site lies up to 0.5 above
the anchor, and so reaches from -1 to 1.

A rule accepts only what it has proved local. Three things differ between a tile and the whole cloud
however wide the halo is: the number of rows, each row's number, and so which rows of two different
sets share a number. A count may only size a tensor, a row number may only choose a row of the set
that it numbers, and tensors may meet row by row only if they are on the same set.
"""

import functools
from collections.abc import Callable, Hashable, Iterable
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
        low[self.axes] = self.slack.low + (sites.origin - self.origin) - sites.slack.high
        high[self.axes] = self.slack.high + (sites.origin - self.origin) - sites.slack.low
        return Span(low, high)


@dataclass(frozen=True)
class RowSet:
    """Points or sites, in an order. Equal sets have the same rows, whatever the cloud is."""

    key: Hashable
    parts: tuple["RowSet", ...] = ()  # If it lists the rows of these, one set after another.
    taken_from: "RowSet | None" = None  # If it has some of the sites of that set.
    split_from: "Count | None" = None  # If a reshape has cut each row of a set into several.

    @classmethod
    def counted_by(cls, count: "Count") -> "RowSet":
        """Each row of a set, cut into `count.factor` rows that keep its anchor."""
        return count.of if count.factor == 1 else cls("split", split_from=count)

    def lies_in(self, other: "RowSet") -> bool:
        return self == other or (self.taken_from is not None and self.taken_from.lies_in(other))

    def starts_with(self, other: "RowSet") -> bool:
        return self == other or (bool(self.parts) and self.parts[0].starts_with(other))


class Numbers(NamedTuple):
    """Says that a tensor's values are the numbers of rows, or -1 for no row."""

    into: RowSet
    link: Span  # From a row's anchor to those of the rows that it names.
    column: int | None = None  # If only one column holds them, as after `tf.where`.


@dataclass(frozen=True)
class Rows:
    """A tensor with a row for each point or site. No other axis of it depends on the cloud."""

    of: RowSet
    axis: int | None  # That along which the rows lie. `None` if they fill a dense map.
    reach: Span = Span()
    frame: Frame | None = None  # If its last axis holds positions.
    numbers: Numbers | None = None
    # It is the `coords` of its set as one of our ops made them, or the map that `to_dense` made.
    lists_sites: bool = False

    @property
    def is_dense(self) -> bool:
        return self.axis is None


class Whole(NamedTuple):
    """A tensor that may depend on any point. It does no harm unless the output reads it."""

    cause: str


@dataclass(frozen=True)
class Count:
    """The number of rows in a set, times a factor."""

    of: RowSet
    factor: int = 1

    def __mul__(self, other: Any) -> "Count":
        if not isinstance(other, int | np.integer):
            return NotImplemented
        return Count(self.of, self.factor * int(other))

    __rmul__ = __mul__


@dataclass(frozen=True, eq=False)
class Sizes:
    """A tensor that is computed from sizes. By default it is a grid's `shape`."""

    counts_rows: bool = False
    values: np.ndarray | None = None  # Each is an int, a `Count`, or `None` if it is not known.


Known = Rows | Whole | Sizes | None  # `None` is for constants and weights.


class Unbounded(Exception):
    """Raised by an op's rule. The message ends a sentence that starts with the op's name."""


USES_A_COUNT = "computes with the number of points or sites"
USES_ROW_NUMBERS = "computes with row numbers, such as `site`, which differ from tile to tile"
FIXES_A_COUNT = "looks at a whole sample, or fixes its number of points"
PAIRS_OTHER_ROWS = "pairs the rows of tensors that are not known to be on the same points or sites"


class Node(NamedTuple):
    """An op, as its rule sees it."""

    op: tf.Operation
    key: Hashable  # Ops with equal keys have equal results.
    inputs: list[Known]
    constant: Callable[[int], np.ndarray]  # The value of an input that is the same for any points.
    cloud: np.ndarray | None  # The points' low and high corners, if rounding is to be counted.

    def rows(self, index: int) -> Rows:
        known = self.inputs[index]
        if not isinstance(known, Rows):
            raise Unbounded(FIXES_A_COUNT if known is None else USES_A_COUNT)
        return known

    def sizes(self, index: int) -> np.ndarray:
        """The `values` of an input that is `Sizes` or a constant."""
        known = self.inputs[index]
        if not isinstance(known, Sizes):
            return self.constant(index).astype(object)
        if known.values is None:
            raise Unbounded(USES_A_COUNT)
        return known.values


def shape_of(tensor: tf.Tensor) -> list[Any]:
    if tensor.shape.rank is None:
        raise Unbounded("has a tensor of unknown rank")
    return tensor.shape.as_list()


def on_same_rows(parts: Iterable[Rows]) -> Rows:
    """For a result whose every row comes from that row of each part. It has the first's axis."""
    first, *others = parts
    if any(part.of != first.of for part in others):
        raise Unbounded(PAIRS_OTHER_ROWS)
    reach = functools.reduce(Span.__or__, [part.reach for part in others], first.reach)
    return Rows(first.of, first.axis, reach)


def combined(parts: list[Rows]) -> Rows:
    """As `on_same_rows`, for an op that computes with the values, and has rows along one axis."""
    if any(part.numbers is not None for part in parts):
        raise Unbounded(USES_ROW_NUMBERS)
    if any(part.axis != parts[0].axis for part in parts):
        raise Unbounded("pairs each row with every other")
    return on_same_rows(parts)


def numbers_in(indices: Rows) -> Numbers:
    if indices.numbers is None:
        raise Unbounded("chooses rows by numbers that none of our ops made")
    return indices.numbers


def gathered(values: Rows, indices: Rows) -> Rows:
    """For a result whose rows read the rows of `values` that `indices` names."""
    into, link, _ = numbers_in(indices)
    if not values.of.starts_with(into):
        raise Unbounded("chooses rows by numbers that were made for other points or sites")
    return Rows(
        indices.of,
        indices.axis,
        indices.reach | (values.reach + link),
        values.frame and values.frame.seen_through(link),
        values.numbers and values.numbers._replace(link=values.numbers.link + link),
    )


def scattered(values: Rows, indices: Rows) -> Rows:
    """For a result whose rows read the rows of `values` that name them in `indices`."""
    into, link, _ = numbers_in(indices)
    return Rows(into, 0, combined([values, replace(indices, numbers=None)]).reach + -link)


def shared_frame(parts: list[Rows]) -> Frame | None:
    """One frame for the positions of all parts, if they count alike."""
    frames = [part.frame for part in parts if part.frame is not None]
    if len(frames) < len(parts) or not all(
        frame.has_scale_of(frames[0]) and np.array_equal(frame.origin, frames[0].origin)
        for frame in frames
    ):
        return None
    return replace(frames[0], slack=functools.reduce(Span.__or__, [f.slack for f in frames]))


def joined(parts: list[Rows]) -> Rows:
    """For the rows of several tensors, one after another."""
    row_set = RowSet("joined", parts=tuple(part.of for part in parts))
    rows = combined([replace(part, of=row_set) for part in parts])
    lists_sites = all(part.lists_sites for part in parts)
    return replace(rows, frame=shared_frame(parts), lists_sites=lists_sites)
