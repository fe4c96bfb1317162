"""What the kernels' tests share."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from arrays import get

# Importing it would import the package, and so TensorFlow.
_TOLERANCES = Path(__file__).parents[2] / "tf_sparse_ops/_checks/tolerances.py"
TOLERANCE = runpy.run_path(str(_TOLERANCES))["FROM_EXACT"]
every_dtype = pytest.mark.parametrize("dtype", [name for name in TOLERANCE if name != "tf32"])
ABSENT = 2**32 - 1


def assert_close(actual, expected, dtype):
    """An infinity must be matched exactly, and NaN always fails."""
    bound = TOLERANCE[dtype] * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    values = get(actual).astype(np.float64)
    np.testing.assert_allclose(values, expected, rtol=0, atol=bound, equal_nan=False)


def assert_equal(actual, expected):
    np.testing.assert_array_equal(get(actual), expected)


def table_of(pairs, outputs):
    table = np.full((len(pairs), outputs), ABSENT, np.uint32)
    for entries, (rows, out_rows) in zip(table, pairs, strict=True):
        entries[out_rows] = rows
    return table
