"""`voxelize` onto a `target`, and by `"mode"`."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import published_reference as reference
from tests.helpers import BAD_INPUT, DTYPES, assert_equal, grid_at, numbers, with_gradients


def test_a_target_keeps_its_sites_and_drops_the_other_points():
    target, points = grid_at([[-1], [2], [4]]), [[4.5], [3.5], [-0.5], [np.nan], [4.1]]

    def merge(features):
        return tso.voxelize(points, features, 1, target=target)[0]

    grid, [grad] = with_gradients(merge, [[[1.0], [2.0], [3.0], [4.0], [5.0]]], np.ones)
    assert grid["coords"] is target["coords"]  # So they share their tables.
    assert_equal(grid["features"], [[3], [0], [3]])
    assert_equal(grad, [[0.5], [0], [1], [0], [0.5]])
    assert_equal(tso.voxelize(points, None, 1, target=target)[1], [2, -1, 0, -1, 2])


@pytest.mark.parametrize("is_ragged", [False, True])
def test_a_coarse_level_is_a_target_for_larger_voxels(rng, is_ragged):
    points, features = rng.uniform(0, 3, (2, 200, 3)), rng.random((2, 200, 2))
    if is_ragged:
        points, features = (tf.RaggedTensor.from_tensor(x, [200, 9]) for x in (points, features))
    options = {"bounds": (0, 2.5), "offsets": True, "max_points": 3, "reduce": "max"}
    coarse = tso.coarsen(tso.voxelize(points, None, 0.25, bounds=(0, 2.5))[0], 2)
    actual = tso.voxelize(points, features, 0.5, target=coarse, **options)
    wanted = tso.voxelize(points, features, 0.5, **options)
    for one, other in zip(*(tf.nest.flatten(x, True) for x in (actual, wanted)), strict=True):
        assert_equal(one, other)


def test_an_empty_target_or_cloud():
    empty, _ = tso.voxelize(np.zeros((0, 1)), None, 1)
    assert_equal(tso.voxelize([[0.5]], None, 1, target=empty)[1], [-1])
    grid, _ = tso.voxelize(np.zeros((0, 1)), None, 1, target=grid_at([[3]]), reduce="mode")
    assert_equal(grid["features"], [[0]])


@pytest.mark.parametrize(
    ("shape", "message"), [((2, 4, 1), "as many samples as `target`"), ((4, 2), "`target`.*2 axes")]
)
def test_a_target_must_fit_the_points(shape, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.voxelize(np.ones(shape), None, 1, target=grid_at([[3]]))


@pytest.mark.parametrize(
    ("values", "mode"),
    [
        ([7, 3, 7, 3, 9], 3),
        ([-1, -5], -5),
        ([0.0, -0.0, -2], 0),
        ([np.nan, 4], 4),
        ([np.nan, -np.nan, 4], np.nan),
        ([np.inf, np.nan], np.inf),
    ],
)
def test_the_smallest_wins_a_tie_and_nan_is_the_largest(values, mode):
    grid, _ = tso.voxelize(np.zeros((len(values), 1)), np.c_[values], 1, reduce="mode")
    assert_equal(grid["features"], [[mode]])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("count", "sites"), [(40, 30), (3000, 5)])
def test_modes_and_their_gradient_against_the_reference(rng, dtype, count, sites):
    points = rng.uniform(0, sites, (count, 1))
    points[::7] = np.nan
    values = tf.cast(rng.integers(-3, 4, (count, 3)) / 4, dtype)
    site = tso.voxelize(points, None, 1)[1].numpy()
    grid, [grad] = with_gradients(
        lambda x: tso.voxelize(points, x, 1, reduce="mode")[0], [values], np.ones
    )
    winners = reference.mode_points(numbers(values), site, site.max() + 1)
    assert_equal(numbers(grid["features"]), np.take_along_axis(numbers(values), winners, 0))
    wanted = np.zeros(values.shape)
    np.put_along_axis(wanted, winners, 1, 0)
    assert_equal(numbers(grad), wanted)


def test_integer_labels_vote():
    grid, _ = tso.from_coords(
        [[0, 1]] * 3 + [[0, 2]], np.uint8([[6], [2], [6], [9]]), reduce="mode"
    )
    assert_equal(grid["features"], [[6], [9]])
