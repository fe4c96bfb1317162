"""Layer norm and GELU against the references."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import put, put_misaligned
from checks import assert_close, every_dtype

from tests import published_reference as reference


@every_dtype
@pytest.mark.parametrize(("rows", "channels"), [(0, 4), (17, 3), (150, 36), (9, 97), (5, 504)])
def test_layer_norm(rng, dtype, rows, channels):
    real = "float64" if dtype == "float64" else "float32"
    x, grad = (rng.normal(mean, 1, (rows, channels)).astype(dtype) for mean in (3, 0))
    scale, offset = rng.uniform(0.5, 1.5, (2, channels)).astype(real)
    results = gpu.layer_norm(put(x), put(scale), put(offset), 0.01, put(grad))
    wanted = reference.layer_norm(x, scale, offset, 0.01, grad)
    for actual, expected, kind in zip(results, wanted, [dtype, dtype, real, real], strict=True):
        assert_close(actual, expected, kind)


@every_dtype
@pytest.mark.parametrize("put_values", [put, put_misaligned])
def test_gelu(rng, dtype, put_values):
    x, grad = (rng.normal(0, spread, 301).astype(dtype) for spread in (3, 1))
    output, to_x = gpu.gelu(put_values(x), put_values(grad))
    values, slopes = reference.gelu(x)
    assert_close(output, values, dtype)
    assert_close(to_x, slopes * grad.astype(np.float64), dtype)
