"""Batch norm, sums of rows and global pooling, against NumPy.

Tests named `large` are left out under the sanitizers.
"""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put, put_misaligned
from checks import assert_close, assert_equal, every_dtype

POOLINGS = ["sum", "mean", "max"]
every_pooling = pytest.mark.parametrize("reduce", POOLINGS)


def real_of(dtype):
    return "float64" if dtype == "float64" else "float32"


def batch_norm_inputs(rng, rows, channels, dtype):
    x = rng.normal(1, 2, (rows, channels)).astype(dtype)
    grad = rng.normal(0.1, 0.2, (rows, channels)).astype(dtype)  # Its sums must fit float16.
    scale, offset = rng.standard_normal((2, channels)).astype(real_of(dtype))
    return x, scale, offset, grad


def check_batch_norm(rng, rows, channels, dtype, training=True):
    x, scale, offset, grad = batch_norm_inputs(rng, rows, channels, dtype)
    given = [] if training else rng.uniform(0.5, 2, (2, channels)).astype(scale.dtype)
    results = gpu.normalize(*map(put, (x, scale, offset, grad)), list(map(put, given)))

    x, grad = x.astype(np.float64), grad.astype(np.float64)
    mean, variance = (x.mean(0), x.var(0)) if training else given.astype(np.float64)
    inverse = (variance + 1e-3) ** -0.5
    unit = (x - mean) * inverse
    output = unit * scale + offset
    # Rounding may put a value that is nearly 0 on either side of ReLU's kink.
    passes = np.where(np.abs(output) < 1e-5, get(results[0]) > 0, output > 0)
    g = grad * passes
    lost = g.mean(0) + unit * (g * unit).mean(0) if training else 0
    to_x = (g - lost) * scale * inverse
    expected = np.maximum(output, 0), to_x, (g * unit).sum(0), g.sum(0), grad.sum(0)
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted, dtype)


@every_dtype
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "channels", [1, 2, 3, 4, 7, 8, 9, 31, 32, 33, 64, 66, 96, 128, 132, 248, 256, 264]
)
def test_batch_norm_around_packs_and_tiles(rng, channels, training, dtype):
    check_batch_norm(rng, 70, channels, dtype, training)


@pytest.mark.parametrize("rows", [3, 7, 8, 9, 63, 64, 65, 64 * 64, 64 * 64 + 1])
def test_batch_norm_around_lanes_and_bands(rng, rows):
    """With 31 channels a block has 8 lanes, and a band 64 rows. 64 lanes add up the bands."""
    check_batch_norm(rng, rows, 31, "float32")


@pytest.mark.parametrize("rows", [255, 256, 257])
def test_large_batch_norm_around_a_run(rng, rows):
    """So many tiles leave a single band, whose 8 lanes each sum a run of 32 rows."""
    check_batch_norm(rng, rows, 32 * 513 - 1, "float32")


@every_dtype
def test_large_batch_norm(rng, dtype):
    check_batch_norm(rng, 300_001, 96 if dtype == "float32" else 8, dtype)


@every_dtype
@pytest.mark.parametrize("channels", [5, 8, 96])
def test_batch_norm_has_the_same_bits_at_any_address(rng, channels, dtype):
    x, scale, offset, grad = batch_norm_inputs(rng, 2100 if channels < 9 else 200, channels, dtype)

    def run(put_x, put_grad):
        return gpu.normalize(put_x(x), put(scale), put(offset), put_grad(grad), [])

    expected = list(map(get, run(put, put)))
    for results in (run(put, put), run(put_misaligned, put), run(put, put_misaligned)):
        for actual, wanted in zip(results, expected, strict=True):
            assert_equal(actual, wanted)


@every_dtype
def test_inference_has_the_bits_of_its_formula(rng, dtype):
    x, scale, offset, grad = batch_norm_inputs(rng, 50, 16, dtype)
    mean, variance = rng.uniform(0.5, 2, (2, 16)).astype(scale.dtype)
    results = gpu.normalize(*map(put, (x, scale, offset, grad)), [put(mean), put(variance)])
    factor = (scale * (1 / np.sqrt(variance.astype(np.float64) + 1e-3))).astype(scale.dtype)
    expected = np.maximum((x.astype(scale.dtype) - mean) * factor + offset, 0)
    assert_equal(results[0], expected.astype(dtype))


def test_batch_norm_of_no_rows(rng):
    results = gpu.normalize(*map(put, batch_norm_inputs(rng, 0, 8, "float32")), [])
    for sums in results[2:]:
        assert_equal(sums, np.zeros(8))


def test_a_distant_mean_does_not_spoil_the_variance(rng):
    x = np.float32(5.4e6 + 4 * rng.standard_normal((5000, 4)))
    ones = np.ones(4, np.float32)
    output = get(gpu.normalize(*map(put, (x, ones, 9 * ones, x)), [])[0])
    np.testing.assert_allclose(output.astype(np.float64).std(0), 1, rtol=1e-4)


def pool_samples(counts, features, reduce):
    samples = np.repeat(np.arange(len(counts)), counts)
    coords = np.column_stack([samples, np.arange(len(samples))])
    return gpu.global_pool(put(features), (put(coords), [len(counts), -1]), POOLINGS.index(reduce))


def check_global_pool(counts, features, reduce):
    output, found, winners = pool_samples(counts, features, reduce)
    expected = np.zeros(output.shape)
    expected_winners = np.full(output.shape, -1)
    for sample in np.flatnonzero(counts):
        start = sum(counts[:sample])
        rows = features[start : start + counts[sample]].astype(np.float64)
        expected[sample] = getattr(rows, reduce)(0)
        expected_winners[sample] = start + rows.argmax(0)
    assert_equal(found, counts)
    if reduce == "max":
        np.testing.assert_array_equal(get(output).astype(np.float64), expected)
        assert_equal(winners, expected_winners)
    else:
        assert_close(output, expected, features.dtype.name)


@every_dtype
@every_pooling
def test_global_pool(rng, reduce, dtype):
    """A run is 128 rows, and a sample of more than 64 runs gets a block."""
    counts = [0, 127, 128, 129, 0, 1, 8191, 8192, 8193, 300, 0]
    check_global_pool(counts, rng.standard_normal((sum(counts), 3)).astype(dtype), reduce)


@every_pooling
@pytest.mark.parametrize(("batch", "channels"), [(255, 15), (256, 16), (257, 17)])
def test_global_pool_of_many_samples(rng, batch, channels, reduce):
    counts = rng.integers(0, 3, batch).tolist()
    check_global_pool(counts, rng.standard_normal((sum(counts), channels), np.float32), reduce)


def test_the_first_maximum_of_a_crowded_sample_wins(rng):
    features = np.zeros((20_000, 3), np.float32)
    features[rng.integers(700, 20_000, 30), 1] = 1
    features[rng.integers(700, 20_000, 30), 2] = np.nan
    features[5, 2] = np.inf
    check_global_pool([3, 19_997], features, "max")


def test_a_crowded_sample_has_the_same_bits_in_any_batch(rng):
    features = rng.standard_normal((9077, 2)) * 10.0 ** rng.integers(-5, 5, (9077, 1))
    together = get(pool_samples([77, 9000], features, "sum")[0])
    assert_equal(pool_samples([9000], features[77:], "sum")[0], together[1:])


@every_pooling
def test_large_sample(reduce):
    check_global_pool([10**6], np.tile(np.float32([0.1, 0.3, 0.7]), (10**6, 1)), reduce)
