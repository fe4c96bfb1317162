"""Sites whose bounding box has over 2^62 cells give what the same sites give nearer together."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.stock_forms import compare
from tests.helpers import assert_equal

NEAR, FAR = 2**8, 2**29  # From one cluster to the next.


def clusters(ndim, gap):
    """Two samples, each with five clusters of cells that lie `gap` apart."""
    rng = np.random.default_rng(ndim)
    centres = np.vstack([[-1] * ndim, [1] * ndim, rng.integers(-1, 2, (3, ndim))])
    side = {3: 6, 4: 4, 6: 2}[ndim]
    cells = rng.integers(0, side, (2, 700, ndim)) + gap * centres[rng.integers(0, 5, (2, 700))]
    return tf.constant(cells), tf.constant(rng.standard_normal((2, 700, 2), np.float32))


def weights(*size):
    return np.random.default_rng(0).standard_normal((*size, 2, 2), np.float32)


@pytest.mark.parametrize("ndim", [3, 4, 6])
def test_sites_are_sorted_and_merged(ndim):
    cells, _ = clusters(ndim, FAR)
    rows = np.insert(np.reshape(cells, [-1, ndim]), 0, np.repeat([0, 1], 700), axis=1)
    kept = np.arange(1400) % 7 > 0
    coords, expected_site = np.unique(rows[kept], axis=0, return_inverse=True)
    points = np.where(kept.reshape(2, 700, 1), np.add(cells, 0.5), np.nan)
    for grid, site in (tso.from_coords(rows, None, mask=kept), tso.voxelize(points, None, 1)):
        assert_equal(grid["coords"], coords)
        assert_equal(np.ravel(site)[kept], expected_site)
        assert (np.ravel(site)[~kept] == -1).all()


def test_the_ends_of_int32():
    low, high = -(2**31), 2**31 - 1
    rows = np.array(
        [[0, high, high], [0, low, high], [0, high, low], [0, low, low], [0, low, high]]
    )

    def function(rows):
        grid, site = tso.from_coords(rows, None, reduce="sum")
        return site, tso.submanifold_conv(grid, np.ones((3, 3, 1, 1)))["features"]

    site, sums = function(rows)
    assert_equal(site, [3, 1, 2, 0, 1])
    assert_equal(sums, [[1], [2], [1], [1]])
    compare(function, [tf.constant(rows)])
    with pytest.raises(tf.errors.InvalidArgumentError, match="rows 1 and 4 share"):
        tso.from_coords(rows, None, reduce="unique")


# Each has the number of input cells in an output cell.
WINDOWS = {
    "submanifold": (lambda grid: tso.submanifold_conv(grid, weights(3, 3, 5)), 1),
    "dilated": (lambda grid: tso.submanifold_conv(grid, weights(3, 1, 3), dilation_rate=2), 1),
    "tiled": (lambda grid: tso.max_pool(grid, 2), 2),
    "strided": (lambda grid: tso.conv(grid, weights(3, 3, 3), strides=2, padding="same"), 2),
    "transposed": (lambda grid: tso.conv_transpose(grid, weights(2, 1, 3), strides=2), 0.5),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_windows(name):
    window, stride = WINDOWS[name]

    def function(cells, features):
        return window(tso.from_coords(cells, features)[0])

    near, far = (function(*clusters(3, gap)) for gap in (NEAR, FAR))
    assert_equal(far["features"], near["features"])
    centres = np.round(near["coords"].numpy() * stride / NEAR) * [0, 1, 1, 1]
    assert_equal(far["coords"], near["coords"].numpy() + centres * (FAR - NEAR) / stride)
    if name in ("strided", "transposed"):
        compare(function, clusters(3, FAR), clusters(3, NEAR))


@pytest.mark.parametrize("ndim", [3, 6])
def test_searches(ndim):
    def function(cells, features):
        grid, _ = tso.from_coords(cells, features)
        moved, _ = tso.from_coords(cells + np.eye(ndim, dtype=int)[1], features)
        return [
            tso.lookup(grid, moved["coords"]),
            tso.lookup(grid, moved["coords"] + np.eye(1 + ndim, dtype=int)[0]),
            tso.match(moved, grid),
            tso.add([grid, moved])["features"],
            tso.interpolate(grid, tf.cast(cells[:, :50], tf.float64) + 0.25, 1.0),
        ]

    near, far = (function(*clusters(ndim, gap)) for gap in (NEAR, FAR))
    assert 0 < np.mean(near[0].numpy() >= 0) < 1
    for actual, expected in zip(far, near, strict=True):
        assert_equal(actual, expected)
    compare(function, clusters(ndim, FAR))


def test_a_unet_on_a_survey_with_one_point_at_the_origin(rng):
    points = keras.Input((None, 3), dtype="float64")
    grid, site = tso.layers.Voxelize(0.05)(points)
    model = keras.Model(points, tso.layers.ToPoints()(tso.models.UNet([4, 4])(grid), site))
    cloud = (rng.integers(0, 12, (2, 400, 3)) + 0.5) * 0.05
    survey = np.add(cloud, [500_000, 5_400_000, 300])
    nearby = np.add(cloud, 100)
    survey[:, 7] = nearby[:, 7] = 0
    assert_equal(model(survey), model(nearby))
    compare(model, [tf.constant(survey)])
