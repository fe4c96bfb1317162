"""Draws a few files: true and predicted classes from above, the errors, and a cross-section."""

import itertools
import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tf_sparse_ops._deploy.tiles.plan import Box
from tf_sparse_ops._survey.fields import UNLABELLED
from tf_sparse_ops._survey.scores import class_name, printable
from tf_sparse_ops._survey.spill import Spill, are_finite
from tf_sparse_ops.io.files import replacing

MOST_FILES = 4

_MAP_POINTS = 100_000
_SECTION_LENGTH, _SECTION_WIDTH = 400, 12  # In the points' spacing.
_SOFTWARE = "tf_sparse_ops"  # It marks a picture as ours.
_TITLE_WIDTH = 64  # In letters. So many of the widest fit.
_RIGHT, _WRONG = "#dddddd", "#d7191c"
# The colours that maps usually give the standard classes of LAS.
_LAS_COLOURS = {
    1: "#aaaaaa",
    2: "#b5835a",
    3: "#d3e878",
    4: "#6cc24a",
    5: "#1b6b35",
    6: "#d63a2f",
    7: "#ff66cc",
    9: "#2f7fd6",
    17: "#f2b705",
}
_X, _Y, _Z, _TRUE, _FOUND = range(5)  # The columns of the points that are drawn.


class View(NamedTuple):
    """The points that are drawn of one file."""

    sample: np.ndarray  # Lowest first.
    section: np.ndarray  # A strip along x, through the place that has the most errors.


def view_of(spill: Spill, predicted: np.ndarray) -> View:
    parts, start, step = [np.zeros((0, 5))], 0, spill.source.size // _MAP_POINTS + 1
    for records in spill.chunks():
        rows = np.flatnonzero(are_finite(records["points"]))[::step]
        parts.append(_table(records[rows], predicted[start + rows]))
        start += len(records)
    sample = np.concatenate(parts)
    if not len(sample):
        return View(sample, sample)
    half = np.array([_SECTION_LENGTH, _SECTION_WIDTH, np.inf]) * spill.spacing() / 2
    wrong = sample[_is_wrong(sample)] if _is_wrong(sample).any() else sample
    cells = np.floor(wrong[:, :2] / (2 * half[_Y]))
    _, firsts, counts = np.unique(cells, axis=0, return_index=True, return_counts=True)
    centre = wrong[firsts[counts.argmax()], :3]
    rows, records = spill.within(Box(centre, centre).grown(half))
    return View(sample[np.argsort(sample[:, _Z])], _table(records, predicted[rows]))


def _table(records: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.column_stack([records["points"], records["label"], predicted])


def _is_wrong(points: np.ndarray) -> np.ndarray:
    return (points[:, _TRUE] != UNLABELLED) & (points[:, _TRUE] != points[:, _FOUND])


def free_path(wanted: Path) -> Path:
    """That path, or a numbered one if a file lies there that is not one of our pictures."""
    numbered = (wanted.with_suffix(f".{number}.png") for number in itertools.count(2))
    return next(path for path in itertools.chain([wanted], numbered) if _is_free(path))


def _is_free(path: Path) -> bool:
    if not path.is_file():
        return not os.path.lexists(path)
    with path.open("rb") as file:
        return f"tEXtSoftware\0{_SOFTWARE}".encode() in file.read(256)


def draw(views: Mapping[str, View], is_las: bool, path: Path) -> None:
    with replacing(path) as unfinished:
        figure = figure_of(views, is_las)
        figure.savefig(unfinished, format="png", dpi=100, metadata={"Software": _SOFTWARE})


def figure_of(views: Mapping[str, View], is_las: bool) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    shown = np.concatenate([points for view in views.values() for points in view])
    codes = np.setdiff1d(shown[:, _TRUE:], UNLABELLED).astype(int)
    colours = _colours_of(codes, is_las)
    titles = [textwrap.fill(printable(name), _TITLE_WIDTH) for name in views]
    heights = [9 + 0.25 * title.count("\n") for title in titles]
    figure = Figure(figsize=(15, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(views), squeeze=False, height_ratios=heights)
    for [part], title, view in zip(parts, titles, views.values(), strict=True):
        part.suptitle(title, parse_math=False, fontweight="bold")
        _draw_file(part, view, codes, colours)
    patches = [
        Patch(color=colour, label=class_name(code, is_las))
        for code, colour in zip(codes, colours, strict=True)
    ]
    if patches:
        columns = 1 + len(patches) // 35
        figure.legend(handles=patches, loc="outside right upper", title="class", ncols=columns)
    return figure


def _colours_of(codes: np.ndarray, is_las: bool) -> np.ndarray:
    from matplotlib import colormaps
    from matplotlib.colors import to_rgba

    palette = colormaps["tab10" if len(codes) <= 10 else "tab20"]
    colours = palette(np.arange(len(codes)) % palette.N)
    for index, code in enumerate(codes if is_las else ()):
        unusual = colormaps["cool"](code * 37 % 256)  # No standard class has a colour like these.
        colours[index] = to_rgba(_LAS_COLOURS.get(code, unusual))
    return colours


def _without_strays(points: np.ndarray) -> np.ndarray:
    """One point at the origin would shrink a map to a dot."""
    if not len(points):
        return points
    low, high = np.quantile(points[:, :2], [0.01, 0.99], 0, method="nearest")
    margin = (high - low).max()
    return points[np.all((points[:, :2] >= low - margin) & (points[:, :2] <= high + margin), 1)]


def _draw_file(part: Any, view: View, codes: np.ndarray, colours: np.ndarray) -> None:
    layout = [["truth", "prediction", "errors"], ["cut truth"] * 3, ["cut prediction"] * 3]
    panels = part.subplot_mosaic(layout, height_ratios=[2.4, 1, 1])
    near = _without_strays(view.sample)
    corner = near[:, :3].min(0) * [1, 1, 0] if len(near) else np.zeros(3)
    sample, section = (points - [*corner, 0, 0] for points in (near, view.section))

    for name, column in (("truth", _TRUE), ("prediction", _FOUND)):
        for panel, points, up in ((name, sample, _Y), (f"cut {name}", section, _Z)):
            known = points[points[:, column] != UNLABELLED]
            own = colours[np.searchsorted(codes, known[:, column])]
            panels[panel].scatter(known[:, _X], known[:, up], s=3, c=own, linewidths=0)
        panels[f"cut {name}"].set(title=f"cross-section: {name}", ylabel="z")
    panels["cut prediction"].sharex(panels["cut truth"])
    panels["cut prediction"].sharey(panels["cut truth"])

    errors = panels["errors"]
    errors.scatter(sample[:, _X], sample[:, _Y], s=3, c=_RIGHT, linewidths=0)
    errors.scatter(*sample[_is_wrong(sample), :2].T, s=2, c=_WRONG, linewidths=0)
    if len(section):
        ends = section[:, _X].min(), section[:, _X].max()
        errors.hlines(section[:, _Y].mean(), *ends, "black", linestyles="dashed", linewidth=1)
    for name in layout[0]:
        panels[name].set(title=name, aspect="equal")
    errors.set_title("errors, and the cross-section's place")
    panels["truth"].set(xlabel=f"x - {corner[0]:,.0f}", ylabel=f"y - {corner[1]:,.0f}")
