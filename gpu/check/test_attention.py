"""Curves, attention and the rotary encoding against the references."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put, put_misaligned
from checks import TOLERANCE, assert_close, assert_equal, every_dtype

from tests import published_reference as reference

every_kernel = pytest.mark.parametrize("dtype", TOLERANCE)
on_tensor_cores = pytest.mark.parametrize("dtype", ["float16", "bfloat16", "tf32"])


@pytest.mark.parametrize("curve", ["z", "z-trans", "hilbert", "hilbert-trans"])
def test_curve_codes(rng, curve):
    coords = rng.integers(0, [3, 900, 900, 900], (300, 4))
    codes = gpu.curve_codes((put(coords), [3, -1, -1, -1]), curve)
    assert_equal(codes, [reference.curve_code(coord, curve, 10) for coord in coords])


def test_curve_order(rng):
    codes = rng.integers(0, 2**63, 200)[rng.integers(0, 200, 300)]
    assert_equal(gpu.curve_order(put(codes)), np.argsort(codes, kind="stable"))


def as_tf32(values):
    """float32, rounded to 11 significant bits."""
    return ((values.astype(np.float32).view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


class Attention:
    """Random operands, for samples of these lengths. The reference gets them as rounded."""

    def __init__(self, rng, dtype, lengths, heads, depth, patch_size):
        self.dtype, self.heads, self.patch_size = dtype, heads, patch_size
        self.samples = np.repeat(np.arange(len(lengths)), lengths)
        self.codes = self.samples * sum(lengths) + rng.permutation(sum(lengths))
        values = [rng.standard_normal((sum(lengths), parts * heads * depth)) for parts in (3, 1)]
        self.qkv, self.grad = (as_tf32(x) if dtype == "tf32" else x.astype(dtype) for x in values)

    def results(self, put_values=put):
        """The output, and the gradient to `qkv`."""
        sites = put(np.c_[self.samples, self.codes]), put(np.argsort(self.codes))
        settings = self.heads, self.patch_size, self.dtype == "tf32"
        attention = gpu.Attention(put_values(self.qkv), *sites, *settings)
        forward = attention.forward()
        return forward[0], attention.backward(forward, put_values(self.grad))

    def check(self, put_values=put):
        output, to_qkv = self.results(put_values)
        wanted, wanted_grad = reference.attention(
            self.qkv, self.samples, self.codes, self.heads, self.patch_size, self.grad
        )
        assert_close(output, wanted, self.dtype)
        # The gradient is computed from the rounded output, and then rounded itself.
        bound = 2 * TOLERANCE[self.dtype] * np.abs(wanted_grad).max()
        np.testing.assert_allclose(get(to_qkv).astype(np.float64), wanted_grad, rtol=0, atol=bound)


@every_kernel
@pytest.mark.parametrize(
    ("heads", "depth"), [(2, 16), (3, 5), (2, 18), (1, 32), (1, 33), (1, 64), (1, 65)]
)
def test_heads_of_every_size(rng, dtype, heads, depth):
    Attention(rng, dtype, [5, 16, 0, 37, 1], heads, depth, 16).check(put_misaligned)


@on_tensor_cores
@pytest.mark.parametrize(
    ("lengths", "depth", "patch_size"),
    [
        ([128, 64], 16, 128),
        ([3, 290, 65], 16, 129),
        ([63, 200], 18, 2**31 - 1),
        ([7, 150], 64, 65),
        ([9], 32, 1),
    ],
)
def test_patches_around_the_edges_of_tiles_and_steps(rng, dtype, lengths, depth, patch_size):
    Attention(rng, dtype, lengths, 1, depth, patch_size).check()


@pytest.mark.skipif(gpu.architecture() < 80, reason="TF32 needs sm_80")
def test_tf32_rounds_its_operands_to_the_nearest(rng):
    attention = Attention(rng, "tf32", [40], 1, 16, 32)
    attention.qkv, attention.grad = (rng.standard_normal((40, n), np.float32) for n in (48, 16))
    results = attention.results()
    attention.qkv, attention.grad = as_tf32(attention.qkv), as_tf32(attention.grad)
    for actual, wanted in zip(results, attention.results(), strict=True):
        assert_equal(actual, get(wanted))


@on_tensor_cores
def test_a_sample_has_the_same_bits_beside_others_and_their_nan(rng, dtype):
    both = Attention(rng, dtype, [21, 90], 1, 16, 70)
    both.qkv[:21] = both.grad[:21] = np.nan
    alone = Attention(rng, dtype, [90], 1, 16, 70)
    alone.qkv, alone.grad, alone.codes = both.qkv[21:], both.grad[21:], both.codes[21:]
    for beside, wanted in zip(both.results(), alone.results(), strict=True):
        assert np.isnan(get(beside)[:21].astype(np.float32)).all()
        assert get(beside)[21:].tobytes() == get(wanted).tobytes()


@every_kernel
@pytest.mark.parametrize("sign", [1, -1])
def test_scores_far_beyond_the_range_of_exp(rng, dtype, sign):
    """All keys are alike, so every query takes the mean of the values, whatever its score."""
    attention = Attention(rng, dtype, [20], 1, 16, 32)
    attention.qkv[:, :16], attention.qkv[:, 16:32] = sign * 2.0**12, 2.0**12
    output, to_qkv = attention.results()
    means = attention.qkv[:, 32:].astype(np.float64).mean(0)
    assert_close(output, np.tile(means, (20, 1)), dtype)
    assert np.isfinite(get(to_qkv)[:, 32:].astype(np.float64)).all()


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "tf32"])
def test_a_first_key_whose_score_overflows_downward_gets_no_weight(rng, dtype):
    attention = Attention(rng, dtype, [2], 1, 1, 2)
    attention.codes, attention.qkv[:] = np.arange(2), [[1e20, -1e20, 5], [1e20, 0, 7]]
    assert_equal(attention.results()[0], [[7], [7]])


@on_tensor_cores
def test_padding_adds_nothing_to_the_gradient_where_all_scores_are_low(rng, dtype):
    attention = Attention(rng, dtype, [20], 1, 16, 32)
    attention.qkv[:, :16], attention.qkv[:, 16:32] = -8, 8
    assert np.isfinite(get(attention.results()[1]).astype(np.float64)).all()


@on_tensor_cores
@pytest.mark.parametrize("depth", [16, 18, 32, 64])
def test_large_attention_is_right_and_the_same_in_every_run(rng, dtype, depth):
    """A race in the pipeline would show here, as a rare and small difference."""
    attention = Attention(rng, dtype, [9000, 700, 5121], 4, depth, 1024)
    attention.check()
    first = list(map(get, attention.results()))
    for _ in range(10):
        for again, expected in zip(attention.results(), first, strict=True):
            assert get(again).tobytes() == expected.tobytes()


@every_dtype
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("heads", "axes", "pairs"), [(2, 3, 3), (1, 2, 8)])
def test_rotary(rng, dtype, in_place, heads, axes, pairs):
    qkv = rng.standard_normal((40, 6 * heads * axes * pairs)).astype(dtype)
    positions, frequencies = rng.integers(0, 300, (40, axes)), 100 ** (-np.arange(pairs) / pairs)
    turned = gpu.rotate(put(qkv), put(positions), put(frequencies), in_place)
    assert_close(turned, reference.rotary(qkv, positions, heads, 100), dtype)
