"""Results as tables, which are stored as JSON and shown as Markdown.

A row maps each column's heading to a cell. A cell is text, a number, `None` for a missing figure,
or a figure from every round, as `duration`, `ratio` and `share` make it.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

Row = dict[str, Any]


class Table(NamedTuple):
    name: str  # By which a page of the docs asks for it.
    rows: list[Row]


def _figure(kind: str, rounds: Iterable[float]) -> dict[str, list[float]] | None:
    values = [float(f"{value:.4g}") for value in rounds]
    return None if any(map(math.isnan, values)) else {kind: values}


def duration(rounds: Iterable[float]) -> dict[str, list[float]] | None:
    """Shown as the median."""
    return _figure("duration", rounds)


def ratio(rounds: Iterable[float]) -> dict[str, list[float]] | None:
    """Shown as the median, with the lowest and the highest round."""
    return _figure("ratio", rounds)


def share(rounds: Iterable[float]) -> dict[str, list[float]] | None:
    """A ratio that is shown as a percentage."""
    return _figure("share", rounds)


def number(value: float) -> float | None:
    """A figure that is measured once, and may be NaN."""
    return None if math.isnan(value) else float(f"{value:.4g}")


def median(cell: dict[str, list[float]]) -> float:
    [rounds] = cell.values()
    return statistics.median(rounds)


def text_of(cell: Any) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "-"
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell >= 99.95 else f"{cell:#.3g}"
    if not isinstance(cell, dict):
        return str(cell)
    [(kind, rounds)] = cell.items()
    middle, low, high = median(cell), min(rounds), max(rounds)
    if kind == "duration":
        return text_of(middle)
    if kind == "share":
        return f"{middle:.0%} ({100 * low:.0f} to {100 * high:.0f})"
    digits = 2 if middle < 10 else 1
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def markdown_row(cells: Iterable[Any]) -> str:
    return "| " + " | ".join(map(text_of, cells)) + " |"


def markdown_header(columns: Sequence[str]) -> str:
    return f"{markdown_row(columns)}\n{markdown_row(['---'] * len(columns))}"


def markdown(rows: Sequence[Row]) -> str:
    return "\n".join([markdown_header(list(rows[0])), *(markdown_row(r.values()) for r in rows)])
