"""`SecondBackbone` on a grid of another extent than its own."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_equal, grid_at, grid_signature

EXTENT = (16, 8, 8)
pytestmark = pytest.mark.filterwarnings("error:.*has the extent")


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


def test_a_smaller_grid_gets_the_whole_map_and_a_warning(backbone, traced, capfd):
    fitting, smaller = (grid_at([[7, 3, 3]], extent=extent) for extent in (EXTENT, (8, 4, 4)))
    expected = backbone(fitting)
    assert np.any(expected)
    with pytest.warns(UserWarning, match=r"\(16, 8, 8\).*`bounds`.*\(8, 4, 4\)"):
        assert_equal(backbone(smaller), expected)

    traced(fitting)
    assert "has the extent" not in capfd.readouterr().err
    for _ in range(2):
        assert_equal(traced(smaller), expected)
    [line] = [line for line in capfd.readouterr().err.splitlines() if "has the extent" in line]
    assert "(16, 8, 8)" in line and "[8 4 4]" in line


@pytest.mark.parametrize(
    ("position", "extent", "shown"),
    [
        ([0, 0, 0], (8, 16, 8), "8,? 16,? 8"),
        ([0, 15, 0], (8, 16, 8), "8,? 16,? 8"),
        ([0, 0, 0], (16, 8, 9), "16,? 8,? 9"),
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
