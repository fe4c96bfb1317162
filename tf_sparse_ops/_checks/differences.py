"""Decides whether two arrays agree, and says how they do not."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf


class Difference(NamedTuple):
    error: float = 0.0  # As a share of the largest expected magnitude, or infinite.
    problem: str | None = None  # `None` if the arrays agree.


def difference(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> Difference:
    """`tolerance` applies only to floats. No case has a result that is rightly NaN or infinite."""
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        wanted = f"{expected.dtype} {list(expected.shape)}"
        return Difference(np.inf, f"is {actual.dtype} {list(actual.shape)}, not {wanted}")
    if not tf.as_dtype(expected.dtype).is_floating:
        wrong = actual != expected
        return Difference(np.inf, f"differs {_where(wrong)}") if wrong.any() else Difference()

    with np.errstate(invalid="ignore"):  # Memory that was never written may hold a signalling NaN.
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    for array, whose in ((actual, ""), (expected, " in the reference")):
        wrong = ~np.isfinite(array)
        if wrong.any():
            return Difference(np.inf, f"is NaN or infinite{whose} {_where(wrong)}")
    errors = np.abs(actual - expected) / (np.abs(expected).max(initial=0) or 1)
    error = float(errors.max(initial=0))
    if error > tolerance:
        where = _where(errors > tolerance)
        return Difference(error, f"is off by {error:.1e} (limit {tolerance:.0e}) {where}")
    return Difference(error)


def _where(wrong: np.ndarray) -> str:
    """The place of the first wrong value often shows which tile is at fault."""
    first = [int(index) for index in np.unravel_index(np.argmax(wrong), wrong.shape)]
    return f"in {wrong.sum()} of {wrong.size} values, first at {first}"
