"""Which kernel runs on which card, and what its bits may depend on."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.fake_gpu.counters import counts_of
from tests.gpu.fake_gpu.journal import card, on_gpu, recording
from tests.helpers import assert_close, assert_equal, normal, random_grid, with_gradients
from tests.neighbors_reference import CLOUDS
from tests.ops.grids.test_tf32 import tf32
from tf_sparse_ops._checks.tolerances import BETWEEN_KERNELS
from tf_sparse_ops._ops.grids.attention import patch_attention
from tf_sparse_ops._ops.grids.convolve import convolve as convolve_with
from tf_sparse_ops._ops.grids.int8_conv import Int8Kernel
from tf_sparse_ops._ops.plumbing.geometry import make_window
from tf_sparse_ops._ops.plumbing.library import raw_ops


@pytest.fixture
def convolve(rng):
    grid, kernel = random_grid(rng, (9, 9), 50, 8), normal(rng, (3, 3, 8, 8))

    def call(dtype=tf.float32):
        cast = {**grid, "features": tf.cast(grid["features"], dtype)}
        return tso.submanifold_conv(cast, kernel)["features"].numpy()

    return call


def test_tf32_needs_the_switch_and_architecture_80(convolve):
    exact = convolve()
    with tf32():
        assert np.abs(convolve() - exact).max() > 1e-4
        with card(architecture=75):
            assert_equal(convolve(), exact)


@pytest.mark.parametrize("architecture", [70, 75])
@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_half_types_work_on_old_cards(convolve, architecture, dtype):
    with card(architecture):
        assert_close(convolve(dtype), convolve(), BETWEEN_KERNELS[dtype.name])


def test_architecture_75_has_tensor_cores_for_float16(convolve):
    with card(architecture=75):
        assert counts_of(lambda: convolve(tf.float16)).multiply_adds > 0


@pytest.mark.parametrize("channels", [16, 32, 96])
def test_the_tuned_kernels_waste_little(rng, channels):
    """On a surface, as in a scan. The benchmark `gpu_counts` has the figures for real ones."""
    x, y = rng.integers(0, 50, (2, 6000))
    grid, _ = tso.from_coords(np.column_stack([0 * x, x, y, (x + y) // 7]), None)
    pairs = np.sum(tso.submanifold_conv(grid, np.ones((3, 3, 3, 1, 1)))["features"])
    features = normal(rng, (len(grid["coords"]), channels), tf.float16)
    kernel = normal(rng, (3, 3, 3, channels, channels), tf.float16)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(kernel)
        output = tso.submanifold_conv({**grid, "features": features}, kernel)["features"]

    forward = counts_of(lambda: tso.submanifold_conv({**grid, "features": features}, kernel))
    backward = counts_of(lambda: tape.gradient(output, kernel))
    assert 1 <= forward.multiply_adds / (pairs * channels**2) < 1.6
    assert 1 <= backward.multiply_adds / (pairs * channels**2) < 1.2
    assert forward.wavefronts_over_ideal == backward.wavefronts_over_ideal == 1
    assert backward.longest_block_over_mean < 1.5


@pytest.mark.parametrize("dtype", [tf.float16, tf.float32], ids=["tuned", "plain"])
def test_bits_depend_on_neither_the_row_order_nor_the_threads(rng, dtype):
    """Without its `order`, a table's rows are sorted again, in another way."""
    grid, kernel = random_grid(rng, (40, 40), 2000, 8, dtype), normal(rng, (3, 3, 8, 8), dtype)
    sites = grid["coords"], grid["shape"]
    window = {"size": [3, 3], "strides": [1, 1], "dilations": [1, 1], "padding": "same"}
    table, order, *_ = raw_ops.sparse_ops_rulebook(*sites, sites[:1], sites[1:], **window)

    def run(order):
        def convolve(features, kernel):
            return raw_ops.sparse_ops_sparse_conv(
                features, kernel, table, order, [], symmetric=True
            )

        return with_gradients(convolve, [grid["features"], kernel], grid["features"])

    first = run(order)
    for other in (order, order[:0]):
        tf.nest.map_structure(assert_equal, run(other), first)


@pytest.mark.parametrize(
    ("dtype", "size", "architecture", "allows_tf32", "uses_tensor_cores"),
    [
        (tf.float16, 18, 75, False, True),
        (tf.float16, 18, 70, False, False),
        (tf.float16, 65, 80, False, False),
        (tf.bfloat16, 64, 80, False, True),
        (tf.bfloat16, 64, 75, False, False),
        (tf.float32, 16, 80, True, True),
        (tf.float32, 16, 80, False, False),
        (tf.float32, 16, 75, True, False),
        (tf.float64, 16, 80, True, False),
    ],
)
def test_which_attention_runs(rng, dtype, size, architecture, allows_tf32, uses_tensor_cores):
    grid = random_grid(rng, (9, 9), 50, 3 * size, dtype)

    def results():
        def attend(qkv):
            return patch_attention({**grid, "features": qkv}, np.arange(len(qkv)), 1, 16)

        output, [grad] = with_gradients(attend, [grid["features"]], grid["features"][:, :size])
        return output["features"].numpy(), grad.numpy()

    with tf.device("/CPU:0"):
        wanted = results()
    with card(architecture), tf32() if allows_tf32 else contextlib.nullcontext():
        assert (counts_of(results).multiply_adds > 0) == uses_tensor_cores
        kind = "tf32" if dtype == tf.float32 and uses_tensor_cores else dtype.name
        for actual, expected in zip(results(), wanted, strict=True):
            assert_close(actual, expected, BETWEEN_KERNELS[kind])


@pytest.fixture
def float_and_int8(rng):
    """Two calls of one convolution on a surface, whose table is already built."""
    x, y = rng.integers(0, 30, (2, 1500))
    grid, _ = tso.from_coords(np.column_stack([0 * x, x, y, (x + y) // 7]), None)
    grid = {**grid, "features": normal(rng, (len(grid["coords"]), 64))}
    kernel, ends = normal(rng, (3, 3, 3, 64, 64)), np.full(64, 4.0)
    rounded = Int8Kernel.of(kernel.numpy().reshape(27, 64, 64), -ends, ends)

    def call(kernel):
        window = make_window((3, 3, 3), 1, "same", 1)
        return lambda: convolve_with(grid, kernel, None, window, submanifold=True)["features"]

    calls = call(kernel), call(on_gpu(rounded))
    calls[0]()
    return calls


def test_int8_asks_less_of_the_card_than_tf32(float_and_int8):
    launches, counts = [], []
    for call in float_and_int8:
        with tf32(), recording() as journal:
            counts.append(counts_of(call))
        launches.append(journal.stream_operations)
    assert launches[1] <= launches[0]
    assert counts[1].mmas == counts[0].mmas / 2
    assert counts[1].global_bytes < counts[0].global_bytes


def test_int8_has_the_cpus_bits_on_tensor_cores_and_works_without_them(float_and_int8):
    _, int8 = float_and_int8
    with tf.device("/CPU:0"):
        wanted = int8()
    for architecture in (75, 80):
        with card(architecture):
            assert_equal(int8(), wanted)
    with card(70):
        assert_close(int8(), wanted)


@pytest.mark.parametrize("kind", [kind for kind in CLOUDS if kind != "every scale"])
def test_the_search_for_neighbours_does_not_try_all_pairs(rng, kind):
    """All pairs would take 32 bytes for each point, or 128,000 for a query."""
    points = on_gpu(tf.constant(CLOUDS[kind](rng, 4000, 3)))
    assert counts_of(lambda: tso.knn(points, 4)).global_bytes / 4000 < 12_000
