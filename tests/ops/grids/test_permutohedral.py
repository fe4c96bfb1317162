import itertools

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    assert_close,
    assert_equal,
    check_second_derivatives,
    grid_at,
    normal,
    random_grid,
    with_gradients,
)


def offsets(ndim):
    """What each tap reads, found by convolving a single site."""
    cube = list(itertools.product((-1, 0, 1), repeat=ndim))
    grid, taps = grid_at(cube, [not any(step) for step in cube]), ndim * ndim + ndim + 1
    seen = tso.permutohedral_conv(grid, np.eye(taps)[:, None])["features"].numpy()
    assert_equal(seen.sum(0), np.ones(taps))
    return (-np.array(cube)[seen.argmax(0)]).tolist()


def test_the_hexagon_has_six_neighbours():
    assert offsets(2) == [[0, -1], [1, -1], [-1, 0], [0, 0], [1, 0], [-1, 1], [0, 1]]


@pytest.mark.parametrize("ndim", [1, 3, 4, 5, 6])
def test_the_centre_comes_first_and_the_rest_ascend(ndim):
    centre, *rest = offsets(ndim)
    assert not any(centre)
    assert rest == sorted(rest, key=lambda step: step[::-1])
    assert len(set(map(tuple, rest))) == len(rest)
    assert all(step.count(1) <= 1 and step.count(-1) <= 1 and any(step) for step in rest)


@pytest.mark.parametrize(("ndim", "groups"), [(1, 1), (2, 2), (3, 4), (5, 1)])
def test_it_is_a_cubic_kernel_with_zeros(rng, ndim, groups):
    grid = random_grid(rng, (4,) * ndim, 300, 4, bounded=False)
    places = np.add(offsets(ndim), 1)
    inputs = [grid["features"], normal(rng, (len(places), 4 // groups, 4))]

    def cubic(features, kernel):
        kernel = tf.scatter_nd(places, kernel, [3] * ndim + kernel.shape[1:].as_list())
        return tso.submanifold_conv({**grid, "features": features}, kernel)

    actual, expected = (
        with_gradients(function, inputs, grid["features"])
        for function in (lambda x, k: tso.permutohedral_conv({**grid, "features": x}, k), cubic)
    )
    assert_close(actual[0]["features"], expected[0]["features"])
    tf.nest.map_structure(assert_close, actual[1], expected[1])


def test_second_derivatives(rng):
    grid = random_grid(rng, (4, 4), 20, 2, tf.float64)
    check_second_derivatives(
        lambda x, k: tso.permutohedral_conv({**grid, "features": x}, k)["features"],
        [grid["features"], normal(rng, (7, 2, 2)) / 4],
    )


def test_no_sites(rng):
    grid = random_grid(rng, (4, 4, 4), 0, 64)
    output, grads = with_gradients(
        lambda x, k: tso.permutohedral_conv({**grid, "features": x}, k),
        [grid["features"], normal(rng, (13, 64, 128))],
        np.ones,
    )
    assert (output["features"].shape, grads[0].shape) == ([0, 128], [0, 64])
    assert not np.any(grads[1])


def test_a_kernel_for_other_axes_is_named():
    with pytest.raises(ValueError, match=r"`kernel`.*\[7, .*2 axes.*13"):
        tso.permutohedral_conv(grid_at([[0, 0]]), np.ones((13, 1, 1)))
