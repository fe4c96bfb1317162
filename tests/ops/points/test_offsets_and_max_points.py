import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_close, assert_equal, check_gradients


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("low", [None, 511_999.9])
def test_an_offset_leads_back_to_its_point(rng, traced, low):
    # A survey's coordinates are whole centimetres, so many lie on the faces of voxels.
    points = 512_000 + rng.choice(10**6, (4000, 2), replace=False) / 100
    bounds = None if low is None else (low, 600_000)

    def place(points):
        grid, site = tso.voxelize(
            points, points[:, :0], 0.4, bounds=bounds, offsets=True, reduce="unique"
        )
        return tf.gather(grid["coords"], site)[:, 1:], tso.to_points(grid, site)

    voxels, offsets = (tf.function(place) if traced else place)(tf.constant(points))
    assert np.abs(offsets).max() <= 0.5
    np.testing.assert_allclose(
        (voxels.numpy() + 0.5 + offsets) * 0.4 + (low or 0), points, rtol=0, atol=1e-9
    )


def test_offsets_follow_the_features_and_merge_like_them():
    points = [[0.25, 1], [0.0, 1.5], [np.nan, 0], [-1e-300, 0]]
    grid, _ = tso.voxelize(points, np.int32([[1], [3], [9], [5]]), [0.5, 2], offsets=True)
    assert_equal(grid["features"], np.float32([[5, 0.5, -0.5], [2, -0.25, 0.125]]))
    grid, _ = tso.voxelize(points, None, [0.5, 2], offsets=True, reduce="sum")
    assert_equal(grid["features"], np.float32([[1, 0.5, -0.5], [2, -0.5, 0.25]]))


def test_offsets_have_a_gradient_to_the_points(rng):
    def features(points, values):
        return tso.voxelize(points, values, [0.5, 1], bounds=(0, 2), offsets=True, max_points=2)[0][
            "features"
        ]

    check_gradients(features, [rng.uniform(0, 2.5, (2, 40, 2)), rng.random((2, 40, 1))])


@pytest.mark.parametrize("most", [1, 5, 1000])
@pytest.mark.parametrize("reduce", ["mean", "sum", "max", "last"])
def test_only_the_first_points_merge(rng, most, reduce):
    points, values = rng.uniform(0, 4, (2, 300, 2)), rng.standard_normal((2, 300, 3))
    mask = rng.random((2, 300)) < 0.8
    grid, site = tso.voxelize(points, values, 1, mask=mask, reduce=reduce, max_points=most)
    assert_equal(site, tso.voxelize(points, values, 1, mask=mask)[1])
    merge = {"mean": np.mean, "sum": np.sum, "max": np.max, "last": lambda rows, _: rows[-1]}[
        reduce
    ]
    expected = [merge(values[site == row][:most], 0) for row in range(len(grid["coords"]))]
    assert_close(grid["features"], expected)


def test_ragged_and_empty_batches():
    points = tf.ragged.constant([[[0.25], [0.75]], [], [[0.5]]], ragged_rank=1)
    grid, site = tso.voxelize(points, None, 1, offsets=True, max_points=1)
    assert_equal(grid["features"], [[1, -0.25], [1, 0]])
    assert site.to_list() == [[0, 0], [], [1]]
    grid, _ = tso.voxelize(np.zeros((0, 3)), None, 1, offsets=True, max_points=1)
    assert grid["features"].shape == (0, 4)


def test_the_layer_knows_its_channels():
    layer = tso.layers.Voxelize(0.5, offsets=True, max_points=3)
    copy = tso.layers.Voxelize.from_config(layer.get_config())
    assert copy(keras.Input((None, 3)), keras.Input((None, 2)))[0]["features"].shape == (None, 5)
    assert copy.max_points == 3


@pytest.mark.parametrize("most", [0, 1.5])
def test_max_points_must_be_a_count(most):
    with pytest.raises(BAD_INPUT, match="`max_points` must be"):
        tso.voxelize([[0.0]], None, 1, max_points=most)
