"""The ops that only move rows, at the sizes where the CPU moves them in another way."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import DTYPES, assert_equal, grid_at, with_gradients
from tf_sparse_ops._ops.plumbing.library import raw_ops

# In bytes. The CPU writes outputs this large straight to memory, and not through its cache.
PAST_THE_CACHE = 26 << 20


def line_of_sites(rng, positions, channels, dtype, extent):
    """A 1-D grid and its features, which are random and nonzero so that a misplaced row shows."""
    values = rng.integers(1, 100, (len(positions), channels), np.uint8).astype(dtype)
    coords = np.column_stack([np.zeros_like(positions), positions])
    return tso.from_coords(coords, values, shape=[1, extent])[0], values


@pytest.mark.parametrize(
    ("channels", "dtype", "output_bytes"),
    [
        *[(channels, np.float16, 1 << 19) for channels in (1, 31, 32, 33, 512, 513)],
        (96, np.float16, PAST_THE_CACHE),
        (50, np.float32, PAST_THE_CACHE),
        (264, np.float64, PAST_THE_CACHE),
    ],
)
def test_rows_of_any_length(rng, channels, dtype, output_bytes):
    extent = output_bytes // (channels * dtype().itemsize) // 2 * 2
    positions = np.flatnonzero(rng.random(extent) < 0.6)
    grid, values = line_of_sites(rng, positions, channels, dtype, extent)
    expected = np.zeros((extent, channels), dtype)
    expected[positions] = values
    dense = tso.to_dense(grid)
    assert np.array_equal(dense[0], expected)
    assert np.array_equal(tso.from_dense(dense)["features"], values)

    keep = rng.random(len(positions)) < 0.9
    kept, [grad] = with_gradients(
        lambda x: tso.prune({**grid, "features": x}, keep), [values], values[keep]
    )
    assert np.array_equal(kept["features"], values[keep])
    assert np.array_equal(grad, np.where(keep[:, None], values, 0))

    fine, _ = line_of_sites(rng, np.arange(extent), 1, dtype, 2 * extent)
    unpooled = tso.unpool(grid, fine, 2)["features"]
    assert np.array_equal(unpooled, expected[: extent // 2].repeat(2, 0))

    samples = np.sort(rng.choice([0, 1, 3, 4], extent, p=[0.5, 0.001, 0.3, 0.199]))
    batch, _ = tso.from_coords(np.column_stack([samples, np.arange(extent)]), None, shape=[6, -1])
    assert np.array_equal(tso.broadcast(values[:6], batch)["features"], values[samples])


def test_long_pieces_that_start_anywhere(rng):
    sizes = [PAST_THE_CACHE // 4 + 1, 40_003, 5, PAST_THE_CACHE // 4 + 30]
    pieces = [rng.integers(0, 256, (2, size), np.uint8) for size in sizes]
    assert np.array_equal(tso.concat(pieces, 1), np.concatenate(pieces, 1))
    whole = rng.integers(0, 256, (2, 3, PAST_THE_CACHE // 6 + 7), np.uint8)
    assert np.array_equal(tso.unpack(whole, axis=1), whole.swapaxes(0, 1))


@pytest.mark.parametrize("place", [0, 7, 1500, 2998])
def test_unpooling_with_one_overlap(place):
    cells = np.union1d(np.arange(0, 3000, 2), [place, place + 1])
    cells = cells[(cells != place + 2) & (cells != place - 1)]
    expected = np.zeros(6001)
    for tap in range(3):
        expected[2 * cells + tap] += cells + 1
    coarse = grid_at(cells[:, None], cells + 1.0, [3000])
    fine = grid_at(np.arange(6001)[:, None], extent=[6001])
    assert_equal(tso.unpool(coarse, fine, 3, strides=2)["features"][:, 0], expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("channels", [1, 3, 20, 64, 131])
def test_from_dense_sees_a_lone_value_anywhere(rng, channels, dtype):
    size = 700_001 // channels * channels
    # A prime step comes to every channel, and to every place in a group of cells.
    places = np.union1d(np.arange(0, size, 1009), [size - 1])
    values = np.zeros(size, np.float32)
    values[places[1:] - 500] = rng.choice([np.nan, 0.25, -0.0, -0.5], len(places) - 1)
    values[places] = rng.choice([-0.75, 1], len(places))
    grid = tso.from_dense(tf.cast(values.reshape(1, -1, channels), dtype), threshold=0.5)
    assert_equal(grid["coords"][:, 1], np.unique(places // channels))


@pytest.mark.parametrize("channels", [1, 64])
def test_the_broadcast_op_takes_samples_in_any_order(channels):
    values = np.float32([[10], [20]]).repeat(channels, 1)
    features = raw_ops.sparse_ops_broadcast(values, [[0, 0], [1, 0], [0, 1]], [2, -1])
    assert_equal(features, values[[0, 1, 0]])


def test_no_rows_of_an_enormous_length():
    values = tf.reshape(tf.zeros([0]), tf.constant([0, 2**62], tf.int64))
    assert raw_ops.sparse_ops_scatter_rows([values], [tf.zeros([0], tf.int64)], 0).shape[1] == 2**62


@pytest.mark.parametrize("threshold", [0.0, -0.0, 1 + 2**-11 + 2**-30, 1e-40, 1e300])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_threshold_is_the_same_as_a_number_or_an_array(threshold, dtype):
    dense = tf.cast([[[0], [1e-41], [1 + 2**-10], [np.inf]]], dtype)
    number, array = (tso.from_dense(dense, threshold=t) for t in (threshold, np.array(threshold)))
    assert_equal(number["coords"], array["coords"])
