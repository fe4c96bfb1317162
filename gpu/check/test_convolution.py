"""The convolution and its gradients against NumPy, around the edges of their tiles."""

from typing import NamedTuple

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put
from checks import ABSENT, TOLERANCE, assert_close, assert_equal, table_of

from tests import reference

every_kernel = pytest.mark.parametrize("dtype", TOLERANCE)
on_tensor_cores = pytest.mark.parametrize("dtype", ["float16", "bfloat16", "tf32"])


class Case(NamedTuple):
    rows: int
    inputs: int
    outputs: int
    groups: int = 1
    transposed: bool = False
    taps: int = 3


class Convolution:
    """Random operands, on the host and on the device. There are two more inputs than outputs."""

    def __init__(self, rng, dtype, case):
        rows, inputs, outputs, groups, transposed, taps = self.case = case
        self.tf32 = dtype == "tf32"
        self.stored = "float32" if self.tf32 else dtype
        shares = [1.0, 0.0, *rng.random(taps) ** 2][:taps]  # One tap is always there, one never.
        self.pairs = [
            [rng.permutation(n)[: int(rows * share)] for n in (rows + 2, rows)] for share in shares
        ]
        channels = (outputs // groups, inputs) if transposed else (inputs // groups, outputs)
        shapes = (rows + 2, inputs), (taps, *channels), (rows, outputs)
        self.host = [rng.standard_normal(shape).astype(self.stored) for shape in shapes]
        table = put(table_of(self.pairs, rows))
        self.table = [table, gpu.tile(table, rows + 2)]

    def forward(self, epilogue=()):
        features, kernel, _ = map(put, self.host)
        settings = self.case.groups, self.case.transposed, False, self.tf32
        return gpu.convolve(features, kernel, self.table, *settings, list(map(put, epilogue)))

    def results(self):
        features, kernel, grad = map(put, self.host)
        groups, transposed = self.case.groups, self.case.transposed
        reversed_table = gpu.reverse(self.table[0], self.case.rows + 2)
        return (
            self.forward(),
            gpu.convolve(
                grad, kernel, reversed_table, groups, not transposed, False, self.tf32, []
            ),
            gpu.correlate(features, kernel, self.table, grad, groups, transposed, self.tf32),
        )

    def expected(self):
        return reference.convolve(*self.host[:2], self.pairs, self.host[2], self.case.transposed)


def check(rng, dtype, case):
    convolution = Convolution(rng, dtype, case)
    for actual, expected in zip(convolution.results(), convolution.expected(), strict=True):
        assert_close(actual, expected, dtype)


# The gradient to the features exchanges the two widths, so each case tests both orders.
CASES = {
    "one row": Case(1, 3, 4),
    "four taps in a step": Case(15, 4, 8, taps=7),
    "two taps in a step": Case(16, 8, 16, taps=5),
    "odd widths": Case(17, 15, 17),
    "a step of three pieces": Case(31, 24, 12),
    "half a last step": Case(33, 48, 40),
    "whole steps": Case(127, 32, 64),
    "a whole tile": Case(128, 96, 16),
    "two tiles": Case(129, 16, 128),
    "two blocks across": Case(40, 129, 2),
    "two wide blocks across": Case(20, 160, 136, taps=1),
    "transposed": Case(65, 33, 64, transposed=True),
    "groups": Case(129, 20, 12, groups=2),
    "aligned groups": Case(30, 48, 96, groups=3),
    "transposed groups": Case(40, 6, 140, groups=2, transposed=True),
    "depthwise": Case(513, 5, 5, groups=5),
    "several shares": Case(1025, 3, 1),
    "a whole mask": Case(9, 3, 3, taps=32),
    "two masks": Case(9, 2, 3, taps=33),
    "split taps": Case(20, 96, 32, taps=27),
    "split inside a mask, and narrow": Case(9, 4, 8, taps=270),
}


@every_kernel
@pytest.mark.parametrize("name", CASES)
def test_convolution(rng, dtype, name):
    check(rng, dtype, CASES[name])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["odd widths", "whole steps", "transposed groups"])
def test_half_types_without_tensor_cores(rng, dtype, name):
    """Older cards run these kernels."""
    convolution = Convolution(rng, dtype, CASES[name])
    features, kernel, grad = map(put, convolution.host)
    settings = convolution.case.groups, convolution.case.transposed
    output, to_kernel = gpu.convolve_plainly(
        features, kernel, convolution.table[0], grad, *settings
    )
    expected = convolution.expected()
    assert_close(output, expected[0], dtype)
    assert_close(to_kernel, expected[2], dtype)


@pytest.mark.parametrize(
    ("inputs", "outputs"), [(7, 5), (8, 16), (16, 70), (40, 32), (20, 48), (9, 64), (64, 128)]
)
@pytest.mark.parametrize("plainly", [False, True], ids=["tensor cores", "plain"])
def test_int8(rng, inputs, outputs, plainly):
    convolution = Convolution(rng, "float32", Case(70, inputs, outputs))
    features, table = convolution.host[0], convolution.table[0]
    kernel = rng.integers(-128, 128, (3, -(-inputs // 4), outputs, 4), np.int8)
    input_scale, output_scale = (np.float32(rng.uniform(20, 60, n)) for n in (inputs, outputs))
    zero_point = rng.integers(0, 64, inputs, np.int8)
    weights = list(map(put, (kernel, input_scale, zero_point, output_scale)))

    levels = np.clip(features * input_scale + zero_point, 0, 127).round() - zero_point
    matrices = kernel.transpose(0, 1, 3, 2).reshape(3, -1, outputs)[:, :inputs] * output_scale
    expected = reference.convolve(levels, matrices, convolution.pairs, convolution.host[2], False)[
        0
    ]
    assert_close(gpu.convolve_int8(put(features), table, weights, plainly), expected, "float32")

    row = convolution.pairs[0][0][0]
    features[row, 3] = np.inf
    is_finite = np.isfinite(get(gpu.convolve_int8(put(features), table, weights, plainly)))
    np.testing.assert_array_equal(is_finite, np.tile((get(table) != row).all(0)[:, None], outputs))


@every_kernel
@pytest.mark.parametrize(("inputs", "outputs"), [(4, 32), (16, 48), (64, 128), (96, 160)])
def test_large_convolution(rng, dtype, inputs, outputs):
    check(rng, dtype, Case(30_001, inputs, outputs, taps=27))


@on_tensor_cores
def test_large_results_are_the_same_in_every_run(rng, dtype):
    """A race in the pipeline would show here, as a rare and small difference."""
    convolution = Convolution(rng, dtype, Case(100_000, 64, 64, taps=27))
    first = list(map(get, convolution.results()))
    for _ in range(10):
        for again, expected in zip(convolution.results(), first, strict=True):
            assert get(again).tobytes() == expected.tobytes()


@every_kernel
@pytest.mark.parametrize("terms", [1, 5, 6], ids=["bias", "norm", "residual"])
@pytest.mark.parametrize("name", ["whole steps", "odd widths", "split taps", "depthwise"])
def test_epilogue(rng, dtype, name, terms):
    convolution = Convolution(rng, dtype, CASES[name])
    sums = convolution.expected()[0]
    bias = rng.standard_normal(sums.shape[1]).astype(convolution.stored)
    residual = rng.standard_normal(sums.shape).astype(convolution.stored)
    real = "float64" if dtype == "float64" else "float32"
    scale, offset, mean, variance = rng.uniform(0.5, 1.5, (4, sums.shape[1])).astype(real)

    expected = sums + bias.astype(np.float64)
    if terms > 1:
        expected = (expected - mean) * scale / np.sqrt(variance.astype(np.float64) + 0.1) + offset
        expected += residual.astype(np.float64) if terms == 6 else 0
        expected = np.maximum(expected, 0.5 * expected)
    epilogue = [bias, scale, offset, mean, variance, residual][:terms]
    assert_close(convolution.forward(epilogue), expected, dtype)


@on_tensor_cores
def test_nan_in_one_row_reaches_only_the_rows_that_read_it(rng, dtype):
    convolution = Convolution(rng, dtype, Case(40, 8, 16))
    features = convolution.host[0]
    row = convolution.pairs[0][0][0]
    # The NaN that a GPU makes has every bit of its fraction set, which rounding must not carry.
    features.view(f"int{8 * features.itemsize}")[row, 3] = 2 ** (8 * features.itemsize - 1) - 1
    readers = (get(convolution.table[0]) == row).any(0)
    is_nan = np.isnan(get(convolution.forward()).astype(np.float32))
    np.testing.assert_array_equal(is_nan, np.tile(readers[:, None], 16))


def test_tf32_rounds_to_the_nearest(rng):
    """Cutting the bits off instead would make every product 0.07% too small, on average."""
    convolution = Convolution(rng, "tf32", Case(200, 32, 32))
    convolution.host = [np.abs(values) for values in convolution.host]
    for actual, expected in zip(convolution.results(), convolution.expected(), strict=True):
        assert abs(get(actual).sum(dtype=np.float64) / expected.sum() - 1) < 5e-5


@every_kernel
def test_an_order_full_of_wrong_numbers_reads_nothing_out_of_bounds(rng, dtype):
    """The sanitizers are the judge. With the right order, the results are then as before."""
    convolution = Convolution(rng, dtype, Case(150, 16, 16, taps=5))
    before, order = list(map(get, convolution.results())), convolution.table[1]
    wrong = rng.choice([0, 149, 150, 152, 2**31, ABSENT], order.shape).astype(np.uint32)
    convolution.table[1] = put(wrong)
    convolution.results()
    convolution.table[1] = order
    for actual, expected in zip(convolution.results(), before, strict=True):
        assert_equal(actual, expected)
