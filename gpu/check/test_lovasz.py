import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import put
from checks import assert_close

from tests import lovasz_reference as reference


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", reference.SIZES)
def test_lovasz(rng, sizes, dtype):
    case = reference.random_case(rng, *sizes, dtype)
    loss, slopes = gpu.lovasz(*map(put, case))
    wanted_loss, wanted_slopes = reference.lovasz(*case)
    assert_close(loss, np.array([wanted_loss]), dtype)
    assert_close(slopes, wanted_slopes, dtype)
