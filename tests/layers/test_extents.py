"""`SecondBackbone` on a grid of another extent than its own."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_equal, grid_at, grid_signature

EXTENT = (16, 8, 8)


@pytest.fixture(scope="module")
def backbone():
    network = tso.models.SecondBackbone(EXTENT, [2, 2], blocks=1, filters=2, dtype="float32")
    network(tso.layers.GridInput(1, 3))
    # With random kernels, a ReLU would now and then leave nothing of so narrow a network's output.
    network.set_weights([np.abs(weight) for weight in network.get_weights()])
    return network


@pytest.fixture(scope="module")
def traced(backbone):
    return tf.function(backbone, input_signature=[grid_signature(1, 3)])


def test_an_unbounded_axis_gets_the_backbones_extent(backbone, traced):
    expected = backbone(grid_at([[7, 3, 3]], extent=EXTENT))
    assert np.any(expected)
    for network in (backbone, traced):
        assert_equal(network(grid_at([[7, 3, 3]], extent=(16, -1, -1))), expected)


@pytest.mark.parametrize(
    ("position", "extent", "shown"),
    [
        ([0, 0, 0], (8, 16, 8), "8,? 16,? 8"),
        ([0, 15, 0], (8, 16, 8), "8,? 16,? 8"),
        ([0, 0, 0], (16, 8, 9), "16,? 8,? 9"),
        ([0, 0, 0], (8, 4, 4), "8,? 4,? 4"),
        ([0, 0, 0], (16, 8, 7), "16,? 8,? 7"),
        ([0, 8, 0], None, "0,? 8,? 0"),
        ([-1, 0, 0], None, "-1,? 0,? 0"),
    ],
)
def test_a_grid_that_does_not_fit_gets_both_extents(backbone, traced, position, extent, shown):
    for network in (backbone, traced):
        with pytest.raises(BAD_INPUT, match=rf"(?s)\(16, 8, 8\).*`bounds`.*{shown}"):
            network(grid_at([position], extent=extent))


def test_an_empty_unbounded_grid_fits(backbone):
    grid, _ = tso.voxelize(np.zeros((0, 3)), None, 1)
    assert_equal(backbone(grid), np.zeros((1, 8, 4, 2)))
