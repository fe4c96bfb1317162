"""Batch norm, sums of rows and global pooling, against NumPy."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put
from checks import assert_close, assert_equal, every_dtype

from tests import reference


@every_dtype
@pytest.mark.parametrize(("rows", "channels"), [(3, 1), (31, 3), (32, 33), (33, 8), (2049, 5)])
def test_batch_norm(rng, rows, channels, dtype):
    x, grad = rng.normal(1, 2, (2, rows, channels)).astype(dtype)
    scale, offset = rng.standard_normal((2, channels)).astype(
        "float64" if dtype == "float64" else "float32"
    )
    results = gpu.normalize(*map(put, (x, scale, offset, grad)))
    x, grad = x.astype(np.float64), grad.astype(np.float64)
    inverse = (x.var(0) + 1e-3) ** -0.5
    unit = (x - x.mean(0)) * inverse
    g = grad * (unit * scale + offset > 0)
    to_x = (g - g.mean(0) - unit * (g * unit).mean(0)) * scale * inverse
    expected = np.maximum(unit * scale + offset, 0), to_x, (g * unit).sum(0), g.sum(0), grad.sum(0)
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted, dtype)


@every_dtype
@pytest.mark.parametrize("reduce", range(3))
def test_global_pool(rng, reduce, dtype):
    counts = [0, 127, 128, 129, 0, 1, 300, 0]
    coords = np.array([(sample, p) for sample, count in enumerate(counts) for p in range(count)])
    features = rng.standard_normal((len(coords), 3)).astype(dtype)
    output, found, winners = gpu.global_pool(put(features), (put(coords), [8, -1]), reduce)
    pooling, pairs = ["sum", "active", "max"][reduce], reference.sample_pairs(coords)
    expected, grad = reference.pool(features, pairs, np.ones((8, 3)), pooling)
    assert_close(output, expected, dtype)
    assert_equal(found, counts)
    if pooling == "max":
        assert get(winners).T[get(winners).T >= 0].tolist() == np.nonzero(grad.T)[1].tolist()
