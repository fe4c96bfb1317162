"""Curves and attention against the references."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put
from checks import TOLERANCE, assert_close, assert_equal, every_dtype

from tests import published_reference as reference


@pytest.mark.parametrize("curve", ["z", "z-trans", "hilbert", "hilbert-trans"])
def test_curve_codes(rng, curve):
    coords = rng.integers(0, [3, 900, 900, 900], (300, 4))
    codes = gpu.curve_codes((put(coords), [3, -1, -1, -1]), curve)
    assert_equal(codes, [reference.curve_code(coord, curve, 10) for coord in coords])


@every_dtype
@pytest.mark.parametrize(("heads", "depth"), [(2, 16), (3, 5), (1, 33)])
def test_attention(rng, dtype, heads, depth):
    samples = np.repeat([0, 1, 3, 4], [5, 16, 37, 1])
    codes, channels = samples * 100 + rng.permutation(len(samples)), heads * depth
    qkv, grad = (rng.standard_normal((len(samples), n * channels)).astype(dtype) for n in (3, 1))
    output, to_qkv = gpu.attend(*map(put, (qkv, np.c_[samples, codes], codes, grad)), heads, 16)
    wanted, wanted_grad = reference.attention(qkv, samples, codes, heads, 16, grad)
    assert_close(output, wanted, dtype)
    # The gradient is computed from the rounded output, and then rounded itself.
    bound = 2 * TOLERANCE[dtype] * np.abs(wanted_grad).max()
    np.testing.assert_allclose(get(to_qkv).astype(np.float64), wanted_grad, rtol=0, atol=bound)
