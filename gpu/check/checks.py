"""What the kernels' tests share."""

import numpy as np
import pytest
from arrays import get

# As a share of the largest expected magnitude. "tf32" is float32 on tensor cores.
TOLERANCE = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "float64": 1e-12, "tf32": 2e-3}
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
