"""The check that most tests rest on can fail."""

import numpy as np
import pytest

from tests.helpers import assert_close

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        ([999, INF], [1, INF], {}),
        ([1, -INF], [1, INF], {}),
        ([1, 5], [1, INF], {}),
        ([1, NAN], [1, NAN], {}),
        ([NAN], [NAN], {}),
        ([NAN], [NAN], {"equal_nan": True}),
        ([999, NAN], [1, NAN], {"equal_nan": True}),
    ],
)
def test_what_is_not_close_fails(actual, expected, options):
    with pytest.raises(AssertionError):
        assert_close(np.float32(actual), expected, **options)


def test_matching_infinities_and_meant_nans_pass():
    assert_close(np.float32([1, INF, NAN]), [1 + 1e-6, INF, NAN], equal_nan=True)
