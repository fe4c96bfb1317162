"""Cuts space into tiles, by halving it again and again."""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """It holds its low faces, and not its high ones. Any of them may be infinitely far."""

    low: np.ndarray
    high: np.ndarray

    def holds(self, points: np.ndarray) -> np.ndarray:
        inside = np.ones(len(points), bool)
        for axis, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            if np.isfinite([low, high]).any():
                inside &= (points[:, axis] >= low) & (points[:, axis] < high)
        return inside

    def grown(self, halo: np.ndarray) -> "Box":
        return Box(self.low - halo, self.high + halo)


class Tile(NamedTuple):
    core: Box  # Its points get their scores from this tile. The cores of a plan fill all space.
    rows: np.ndarray  # The points in the core and in the halo around it, in rising order.


# Given the points of a core, and their count with its halo: the axis and place of a cut, if any.
Cutter = Callable[[np.ndarray, int], tuple[int, float] | None]


def plan_tiles(points: np.ndarray, halo: np.ndarray, cutter: Cutter) -> Iterator[Tile]:
    """Yields the tiles whose core has a point. The points must be finite where the halo is."""
    everywhere = Box(np.full(points.shape[1], -np.inf), np.full(points.shape[1], np.inf))
    pending = [Tile(everywhere, np.arange(len(points)))] if len(points) else []
    while pending:
        core, rows = tile = pending.pop()
        near = points[rows]
        cut = cutter(near[core.holds(near)], len(rows))
        if cut is None:
            yield tile
            continue
        axis, place = cut
        is_cut = np.arange(len(halo)) == axis
        upper = Box(np.where(is_cut, place, core.low), core.high)
        lower = Box(core.low, np.where(is_cut, place, core.high))
        pending += [Tile(half, rows[half.grown(halo).holds(near)]) for half in (upper, lower)]


def cut_to_size(size: np.ndarray, halo: np.ndarray) -> Cutter:
    """No core is longer than `size`, along any axis on which the halo is finite."""

    def cutter(core: np.ndarray, _: int) -> tuple[int, float] | None:
        low, extent = _bounds_of(core, halo)
        axis = int(np.argmax(extent / size))
        whole_tiles = extent[axis] // size[axis]
        if whole_tiles == 0:
            return None
        return axis, _above(
            low[axis], low[axis] + np.ceil(whole_tiles / 2) * size[axis], extent[axis]
        )

    return cutter


def cut_to_count(most_points: float, halo: np.ndarray) -> Cutter:
    """No tile has more points, halo included, unless the halo alone makes that impossible."""

    def cutter(core: np.ndarray, count: int) -> tuple[int, float] | None:
        if count <= most_points:
            return None
        low, extent = _bounds_of(core, halo)
        # Halving a core that is shorter than its halo would double the work, and save little.
        worth = np.where(extent > halo, extent / np.maximum(halo, 1e-6 * extent.max() + 1e-300), 0)
        if not worth.any():  # The scores are still right.
            warnings.warn(
                "A tile is over its limit of points, and cannot be made smaller, since the model "
                f"must see as far as {halo.round(3).tolist()} around each point along the axes. "
                "It may need more memory.",
                stacklevel=2,
            )
            return None
        axis = int(np.argmax(worth))
        return axis, _above(low[axis], np.median(core[:, axis]), extent[axis])

    return cutter


def _bounds_of(core: np.ndarray, halo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The low corner and the extent, which counts as 0 along an axis that cannot be cut."""
    ends = np.array([(column.min(), column.max()) for column in core.T], np.float64).T
    low, high = np.where(np.isfinite(halo), ends, 0)
    return low, high - low


def _above(low: float, place: float, extent: float) -> float:
    """A cut at `place`, moved if that would leave one side with no point."""
    return place if low < place < low + extent else max(low + extent / 2, np.nextafter(low, np.inf))
