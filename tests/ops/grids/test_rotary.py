"""The rotary encoding, alone and in `PatchAttention`."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import published_reference as reference
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_close,
    assert_equal,
    check_second_derivatives,
    needs_data,
    normal,
    numbers,
    recorded_network,
    with_gradients,
)
from tf_sparse_ops._ops.grids.rotary import rotate

L = tso.layers


def sites(rng, ndim, side, count=30):
    """Two samples, which both start at 0 on every axis."""
    coords = rng.integers(0, [2] + [side] * ndim, (count, 1 + ndim))
    coords[:2] = [[sample] + [0] * ndim for sample in (0, 1)]
    return tso.from_coords(coords, None)[0]


def rotated(grid, qkv, heads, base=100):
    return rotate({**grid, "features": qkv}, heads, base)["features"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("ndim", "heads", "size"), [(1, 1, 2), (2, 3, 16), (3, 2, 18), (6, 1, 12)])
def test_values_and_gradients(rng, dtype, ndim, heads, size):
    grid = sites(rng, ndim, 200)
    positions = grid["coords"].numpy()[:, 1:]
    qkv, upstream = (normal(rng, (len(positions), 3 * heads * size), dtype) for _ in range(2))
    output, [grad] = with_gradients(lambda x: rotated(grid, x, heads), [qkv], upstream)
    assert_close(output, reference.rotary(numbers(qkv), positions, heads, 100))
    assert_close(grad, reference.rotary(numbers(upstream), positions, heads, 100, inverse=True))


def test_a_sample_a_million_cells_wide(rng):
    grid = sites(rng, 3, 10**6)
    qkv, positions = normal(rng, (30, 54)), grid["coords"].numpy()[:, 1:]
    assert_close(rotated(grid, qkv, 1), reference.rotary(numbers(qkv), positions, 1, 100))


def test_each_sample_has_the_same_bits_wherever_it_lies(rng):
    grid, qkv = sites(rng, 3, 50), normal(rng, (30, 54))
    moves = np.array([[0, 25_600_001, 262_150_003, 7], [0, -10_240_000, 5, -3]])
    far = {**grid, "coords": grid["coords"] + moves[grid["coords"][:, 0]]}
    assert_equal(rotated(far, qkv, 1), rotated(grid, qkv, 1))


def test_no_sites():
    grid, _ = tso.from_coords(np.zeros((0, 4), int), np.zeros((0, 12), np.float32))
    assert L.PatchAttention(2, 8, rotary_base=100)(grid)["features"].shape == (0, 12)


def test_second_derivatives(rng):
    grid = sites(rng, 1, 99, count=3)
    check_second_derivatives(lambda x: rotated(grid, x, 1), [rng.standard_normal((3, 12))])


@needs_data
@pytest.mark.parametrize("version", "ab")
def test_litepts_own_rotation(version):
    arrays, spec, _ = recorded_network(f"litept_{version}")
    count, heads, _ = arrays["rotary_in"].shape
    coords = np.c_[np.zeros(count, int), arrays["rotary_positions"]]
    grid, site = tso.from_coords(coords, np.tile(arrays["rotary_in"].reshape(count, -1), 3))
    output = tso.to_points(rotate(grid, heads, spec["rotary_base"]), site)
    parts = [arrays[name].reshape(count, -1) for name in ("rotary_out", "rotary_out", "rotary_in")]
    assert_close(output, np.concatenate(parts, 1), 2e-5)  # Its own angles are float32.


def test_the_layer_turns_queries_and_keys_before_they_attend(rng):
    grid = {**sites(rng, 3, 40), "features": normal(rng, (30, 36))}
    layer = L.PatchAttention(2, 8, rotary_base=50)
    output, coords = layer(grid), grid["coords"].numpy()
    qkv = reference.rotary(numbers(layer.qkv(grid)["features"]), coords[:, 1:], 2, 50)
    codes = tso.curve_codes(grid, "z").numpy()
    attended, _ = reference.attention(qkv, coords[:, 0], codes, 2, 8, np.zeros((30, 36)))
    wanted = layer.projection({**grid, "features": tf.constant(attended, tf.float32)})
    assert_close(output["features"], wanted["features"])


@pytest.mark.parametrize(
    ("base", "channels", "message"),
    [
        (100, 32, "multiple of 6, but is 16"),
        *[(base, 36, "`rotary_base` must be") for base in (0, -2, True, [100], np.nan, np.inf)],
    ],
)
def test_bad_settings_are_named(base, channels, message):
    with pytest.raises(BAD_INPUT, match=message):
        L.PatchAttention(2, 8, rotary_base=base)(L.GridInput(channels, 3))
