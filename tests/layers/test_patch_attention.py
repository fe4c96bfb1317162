"""The attention layer: its curves, and their shuffling."""

import keras
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal, random_grid
from tf_sparse_ops._ops.grids.curves import CURVES

L = tso.layers


@pytest.fixture
def grid(rng):
    return random_grid(rng, (8, 8, 8), 60, 4, tf.float32, 1)


def test_negative_positions_count_from_the_samples_lowest(grid):
    coords = grid["coords"].numpy()
    layer = L.PatchAttention(2, 8, curve="hilbert")
    at_zero, below = (
        tso.from_coords(coords - coords.min(0) - shift, grid["features"])[0]
        for shift in (0, [0, 100, 3, 0])
    )
    assert_equal(layer(below)["features"], layer(at_zero)["features"])


def test_curves_are_drawn_only_in_training_and_by_the_seed(grid):
    def draws(seed):
        keras.utils.set_random_seed(seed)
        layer = L.PatchAttention(2, 8, curve="z-trans", shuffle=True)
        by_curve = [layer(grid, curve_index=i)["features"].numpy().tobytes() for i in range(4)]
        assert len(set(by_curve)) == 4
        assert layer(grid)["features"].numpy().tobytes() == by_curve[CURVES.index("z-trans")]
        step = tf.function(lambda grid: layer(grid, training=True)["features"])
        return [by_curve.index(step(grid).numpy().tobytes()) for _ in range(24)]

    first = draws(0)
    assert set(first) == {0, 1, 2, 3}
    assert draws(0) == first
    assert draws(1) != first


def test_heads_must_divide_the_channels():
    with pytest.raises(ValueError, match="`heads` must divide the 4 channels"):
        L.PatchAttention(3, 8)(L.GridInput(4, 3))
