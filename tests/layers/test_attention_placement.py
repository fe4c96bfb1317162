"""Attention gives a sample the same result in any batch, and at map coordinates."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.stock_forms import compare
from tests.helpers import assert_close, assert_equal
from tf_sparse_ops._ops.grids.attention import patch_attention
from tf_sparse_ops._ops.grids.curves import CURVES

L = tso.layers
# In voxels, and multiples of 4. At northing 5,243,000 with voxels of 5 cm, 2 cm and 1 m; across
# 2^27 and 2^16; far on one axis alone; and south-west of the origin.
FAR = [
    [10_240_000, 104_860_000, 6000],
    [25_600_000, 262_150_000, 15_000],
    [512_000, 5_243_000, 300],
    [2**27 - 8, 2**27 - 4, 0],
    [2**16 - 8, 0, 0],
    [0, 104_860_000, 0],
    [-10_240_000, -104_860_000, 40],
]


def scan(seed, side=16):
    """Positions that start at 0 and end at `side - 1` on each axis, and their features."""
    rng = np.random.default_rng(seed)
    positions = np.r_[[[0] * 3, [side - 1] * 3], rng.integers(0, side, (60, 3))]
    return positions, rng.standard_normal((62, 4), np.float32)


def batch_of(*scans):
    coords = [np.c_[np.full(len(own), i), own] for i, (own, _) in enumerate(scans)]
    return tso.from_coords(np.concatenate(coords), np.concatenate([f for _, f in scans]))[0]


def sample_of(grid, sample):
    return grid["features"].numpy()[grid["coords"][:, 0] == sample]


def transformer(depth):
    sizes = [4, 3, 3], [4, 4, 4], [1, 1, 1], [1, 1], [4, 4], [1, 1]
    return tso.models.PointTransformerV3(*sizes, patch_size=4, depth=depth)


def litept(depth):
    sizes = [1, 4, 3], [4, 6, 6], [1, 1, 1], [0, 1], [4, 6], [1, 1]
    return tso.models.LitePT(*sizes, conv_levels=1, patch_size=4, depth=[None, depth, depth])


def attention(depth):
    return L.PatchAttention(2, 4, curve="hilbert", depth=depth)


@pytest.mark.parametrize("make", [attention, transformer, litept])
@pytest.mark.parametrize("depth", [None, 5])
def test_neither_the_batch_nor_map_coordinates_change_a_sample(make, depth):
    keras.utils.set_random_seed(0)
    layer, (positions, features) = make(depth), scan(0)
    alone = layer(batch_of((positions, features)))["features"]
    copies = [(positions + move, features) for move in [0, *FAR]]
    batch = batch_of(*copies, scan(1, 30), scan(2, 2**15))
    output = layer(batch)
    assert_equal(output["coords"], batch["coords"])
    for sample in range(len(copies)):
        assert_close(sample_of(output, sample), alone)


@pytest.mark.parametrize("make", [transformer, litept])
def test_a_transformers_levels_stay_at_map_coordinates(make):
    (positions, features), move = scan(0), np.array(FAR[0])
    positions += [1, 2, 3]  # It starts inside a coarse voxel.
    model = make(None)
    _, near = model(batch_of((positions, features)), return_levels=True)
    _, far = model(batch_of((positions + move, features)), return_levels=True)
    for name, grid in near.items():
        level = 0 if name == "embedding" else int(name[-1])
        assert_equal(far[name]["coords"], grid["coords"] + np.r_[0, move >> level])
        assert_close(far[name]["features"], grid["features"])


@pytest.mark.parametrize(
    ("depth", "start", "same_curve"),
    [(None, 37, 6), (7, 37, 7), (8, 37, 8), (30, 37, 9), (2, 0, 5)],
)
def test_near_the_origin_the_codes_are_pointcepts(depth, start, same_curve):
    positions, features = scan(0)
    grid, layer = batch_of((positions + start, features)), attention(depth)
    for index, curve in enumerate(CURVES):
        output = layer(grid, curve_index=index)
        codes = tso.curve_codes(grid, curve, depth=same_curve)
        expected = layer.projection(patch_attention(layer.qkv(grid), np.argsort(codes), 2, 4))
        assert_equal(output["features"], expected["features"])


@pytest.mark.parametrize(("side", "bits"), [(31, 5), (32, 6), (33, 6)])
def test_litepts_default_depth_holds_one_cell_more_than_the_sample(side, bits):
    def output(depth):
        keras.utils.set_random_seed(0)
        sizes = [3], [6], [1], [], [], []
        model = tso.models.LitePT(*sizes, conv_levels=0, patch_size=4, depth=depth)
        return model(batch_of(scan(0, side)))["features"]

    assert_equal(output(None), output([bits]))
    assert np.abs(output(None) - output([bits + 1])).max() > 1e-3


@pytest.mark.parametrize("depth", [None, 19])
def test_the_last_of_many_samples(depth):
    (positions, features), layer = scan(0), attention(depth)
    last = np.c_[np.full(len(positions), 99_999), positions + FAR[0]]
    expected = layer(batch_of((positions, features)))["features"]
    assert_equal(layer(tso.from_coords(last, features)[0])["features"], expected)


@pytest.mark.parametrize("depth", [None, 5])
def test_the_portable_form(depth):
    layer, (positions, features) = attention(depth), scan(0)
    batch = batch_of(*[(positions + move, features) for move in [0, *FAR[::3]]], scan(1, 30))
    layer(batch)

    def attend(coords, features):
        return layer(tso.from_coords(coords, features)[0])["features"]

    compare(attend, [batch["coords"], batch["features"]], [batch["coords"][:0], tf.zeros([0, 4])])
