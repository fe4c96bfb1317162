"""`lookup` and `interpolate`."""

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
    check_gradients,
    check_second_derivatives,
    grid_at,
    grid_signature,
    needs_data,
    numbers,
    random_grid,
    recorded_network,
    with_gradients,
)


def expected(grid, points, anchor=0.5, normalize=False):
    """For a padded batch, and voxels of 1."""
    samples = np.repeat(np.arange(len(points)), points.shape[1])
    scaled = points.reshape(-1, points.shape[-1]) - anchor
    found = reference.corners(grid["coords"].numpy(), samples, scaled, normalize)
    return reference.blend(numbers(grid["features"]), *found).reshape(*points.shape[:2], -1)


@pytest.mark.parametrize("ndim", [1, 3, 6])
@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 5000])
def test_lookup_takes_any_positions_in_any_order(rng, ndim, count):
    grid = random_grid(rng, (4,) * ndim, min(300, 2 * 4**ndim // 3), 1, tf.float32, 2)
    row_of = {tuple(coord): row for row, coord in enumerate(grid["coords"].numpy().tolist())}
    wanted = rng.integers(-1, [3] + [5] * ndim, (count, 1 + ndim), np.int32)
    wanted[::2] = rng.choice(grid["coords"].numpy(), len(wanted[::2]))
    assert_equal(tso.lookup(grid, wanted), [row_of.get(tuple(row), -1) for row in wanted.tolist()])


def test_lookup_at_the_ends_of_int64():
    grid, _ = tso.from_coords([[0, -(2**31)], [0, 5], [0, 2**31 - 1]], None)
    wanted = [
        [0, 2**31 - 1],
        [0, -(2**31)],
        [0, 2**32 + 5],
        [2**32, 5],
        [0, -(2**63)],
        [2**63 - 1] * 2,
    ]
    assert_equal(tso.lookup(grid, wanted), [2, 0, -1, -1, -1, -1])
    assert_equal(tso.lookup(grid, [wanted[:2], wanted[1:3]]), [[2, 0], [0, -1]])
    assert tso.lookup(grid, []).shape == (0,)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("ndim", "channels"), [(1, 1), (2, 7), (3, 33), (6, 2)])
@pytest.mark.parametrize(("anchor", "normalize"), [("center", False), ("corner", True)])
def test_against_the_reference(rng, dtype, ndim, channels, anchor, normalize):
    grid = random_grid(rng, (4,) * ndim, min(400, 4**ndim), channels, dtype, 2)
    points = rng.uniform(-1.5, 5.5, (2, 70, ndim))
    points[:, ::3] = points[:, ::3].round()
    points[0, 1, 0], points[1, 2, -1], points[1, 4] = np.nan, -np.inf, 1e300
    actual = tso.interpolate(grid, points, 1, anchor=anchor, normalize=normalize)
    assert actual.dtype == dtype
    assert_close(actual, expected(grid, points, 0.5 if anchor == "center" else 0, normalize))


def test_a_linear_field_is_read_exactly_in_map_coordinates(rng):
    low, size = np.array([512_000, 5_400_000, 300]), np.array([0.4, 0.4, 0.1])
    bounds, slope = (low, low + 6 * size), np.array([[1.0], [-2.0], [5.0]])
    centres = (np.array(list(np.ndindex(6, 6, 6))) + 0.5) * size
    grid, _ = tso.voxelize(low + centres, centres @ slope, size, bounds=bounds)
    points = rng.uniform(0.5, 5.5, (500, 3)) * size
    assert_close(tso.interpolate(grid, low + points, size, bounds=bounds), points @ slope, 1e-8)


def test_a_site_with_no_weight_is_not_read():
    grid = grid_at([[0], [1]], [3, np.nan])
    assert_equal(tso.interpolate(grid, [[0.5]], 1), [[3]])


def test_a_ragged_batch_with_an_empty_sample(rng):
    grid, points = random_grid(rng, (4, 4), 30, 2, tf.float32, 3), rng.uniform(0, 4, (3, 5, 2))
    ragged = tf.RaggedTensor.from_tensor(points, lengths=[5, 0, 2])
    wanted = expected(grid, points)
    actual = tso.interpolate(grid, ragged, 1)
    assert_equal(actual.row_lengths(), [5, 0, 2])
    assert_close(actual.values, np.concatenate([wanted[0], wanted[2, :2]]))


@pytest.mark.parametrize(("sites", "count"), [(0, 4), (4, 0), (0, 0)])
def test_empty_input_gives_zeros_both_ways(rng, sites, count):
    grid, _ = tso.voxelize(rng.random((sites, 2)), np.ones((sites, 3)), 0.25)

    def read(features, points):
        return tso.interpolate({**grid, "features": features}, points, 0.25, normalize=True)

    output, grads = with_gradients(read, [grid["features"], rng.random((count, 2))], np.ones)
    assert_equal(output, np.zeros((count, 3)))
    assert_equal(grads[0], np.zeros(grid["features"].shape))
    assert_equal(grads[1], np.zeros((count, 2)))


@pytest.mark.parametrize(("anchor", "normalize"), [("center", False), ("corner", True)])
def test_gradients_to_features_and_points(rng, anchor, normalize):
    grid = random_grid(rng, (4, 4, 4), 70, 3, tf.float64, 2)
    options = {"bounds": (-1, 9), "anchor": anchor, "normalize": normalize}

    def read(features, points):
        return tso.interpolate({**grid, "features": features}, points, [1, 2, 0.5], **options)

    inputs = [grid["features"], rng.uniform(-1, [3, 7, 1], (2, 20, 3))]
    check_gradients(read, inputs)
    check_second_derivatives(read, inputs)


def test_padding_gets_no_gradient():
    grid = grid_at([[0], [1]], [10, 20])
    _, [grad] = with_gradients(lambda x: tso.interpolate(grid, x, 1), [[[0.75], [np.nan]]], np.ones)
    assert_equal(grad, [[10], [0]])


def test_the_gradient_of_a_crowded_site_does_not_drift():
    grid, points = grid_at([[0]], [1]), np.full((200_000, 1), 0.6)

    def read(features):
        return tso.interpolate({**grid, "features": features}, points, 1)

    _, [grad] = with_gradients(read, [grid["features"]], np.ones)
    assert_close(grad, [[180_000]])


@needs_data
@pytest.mark.parametrize("version", "ab")
def test_torchsparses_voxel_to_point(version):
    arrays, _, _ = recorded_network(f"torchsparse_ops_{version}")
    samples, points = arrays["points"][:, 0].astype(np.int64), arrays["points"][:, 1:]
    order = np.argsort(samples, kind="stable")
    ragged = tf.RaggedTensor.from_value_rowids(points[order], samples[order])
    for stride, level in ((1, ""), (2, "down_")):
        grid, _ = tso.from_coords(arrays[f"{level}coords"], arrays[f"{level}features"])
        actual = tso.interpolate(grid, ragged, stride, anchor="corner", normalize=True)
        assert_close(actual.values, arrays[f"v2p_{stride}"][order], 1e-4)


TWO_SAMPLES = {"features": [[1.0], [2.0]], "coords": [[0, 1, 1], [1, 0, 0]], "shape": [2, -1, -1]}
UNSORTED = {**TWO_SAMPLES, "coords": [[1, 0, 0], [0, 1, 1]]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tso.lookup(TWO_SAMPLES, [[1, 1]]), r"`coords`.*\[..., 3\]"),
        (lambda: tso.lookup(TWO_SAMPLES, [[0, 1.5, 1]]), "`coords` must be integers"),
        (lambda: tso.lookup(UNSORTED, [[0, 1, 1]]), "sorted"),
        (lambda: tso.interpolate(UNSORTED, np.ones((2, 1, 2)), 1), "sorted"),
        (lambda: tso.interpolate(TWO_SAMPLES, np.ones((4, 2)), 1), "grid's 2 samples"),
        (
            lambda: tso.interpolate(TWO_SAMPLES, tf.ragged.constant([[[1, 1]]]), 1),
            "as many samples",
        ),
        (lambda: tso.interpolate(TWO_SAMPLES, np.ones((2, 4, 3)), 1), "grid's 2 axes"),
        (lambda: tso.interpolate(TWO_SAMPLES, np.ones((2, 4, 2)), 0), "voxel_size"),
        (lambda: tso.interpolate(TWO_SAMPLES, np.ones((2, 4, 2)), 1, anchor="low"), "`anchor`"),
        (lambda: tso.interpolate(TWO_SAMPLES, np.ones((2, 4, 2), np.float16), 1), "autocast"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()


def test_a_graph_checks_the_rows_of_features():
    read = tf.function(lambda x: tso.interpolate(x, tf.ones([2, 1, 2]), 1), [grid_signature(1, 2)])
    with pytest.raises(BAD_INPUT, match="a row for each"):
        read({**TWO_SAMPLES, "features": [[1.0]]})
