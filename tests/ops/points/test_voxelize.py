import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import reference
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_close,
    assert_equal,
    check_gradients,
    check_second_derivatives,
    data_path,
    needs_data,
    normal,
    numbers,
    with_gradients,
)

REDUCTIONS = ["mean", "sum", "max", "first", "last"]


def voxels_of(grid, site):
    return grid["coords"].numpy()[site][..., 1:]


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_reductions_match_the_reference(rng, reduce, dtype):
    points, features = rng.uniform(-2, 2, (3, 300, 2)), normal(rng, (3, 300, 70), dtype)
    keep = rng.random((3, 300)) < 0.8
    grid, site = tso.voxelize(points, features, [0.5, 0.7], mask=keep, reduce=reduce)

    cells = np.column_stack([np.nonzero(keep)[0], np.floor(points[keep] / [0.5, 0.7])])
    coords, merged, rows = reference.merge(cells, numbers(features)[keep], reduce)
    assert_equal(grid["coords"], coords)
    assert_equal(grid["shape"], [3, -1, -1])
    assert grid["features"].dtype == dtype
    assert_close(grid["features"], merged)
    assert_equal(site[keep], rows)
    assert np.all(site[~keep] == -1)


@pytest.mark.parametrize("ndim", range(1, 7))
@pytest.mark.parametrize("count", [1, 255, 256, 5000, 40000])
def test_shuffled_coords_are_sorted_and_merged(rng, ndim, count):
    span = int(2 * count ** (1 / ndim))
    coords = np.column_stack([rng.integers(0, 5, count), rng.integers(-span, span, (count, ndim))])
    grid, site = tso.from_coords(coords.astype(np.int32), None, reduce="sum")
    sites, rows, counts = np.unique(coords, axis=0, return_inverse=True, return_counts=True)
    assert_equal(grid["coords"], sites)
    assert_equal(site, rows)
    assert_equal(grid["features"], counts[:, None])
    assert_equal(grid["shape"], [coords[:, 0].max() + 1] + [-1] * ndim)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_gradients(rng, reduce):
    points = rng.uniform(0, 3, (2, 40, 2))
    points[0, :5] = np.nan

    def round_trip(features):
        return tso.to_points(*tso.voxelize(points, features, 1.0, reduce=reduce))

    inputs = [rng.standard_normal((2, 40, 3))]
    check_gradients(round_trip, inputs)
    check_second_derivatives(round_trip, inputs)


def test_duplicates():
    coords, features = [[0, 1, 1, 1]] * 2, [[1], [3]]
    for reduce, value in {"sum": 4, "mean": 2, "max": 3, "first": 1, "last": 3}.items():
        assert_equal(tso.from_coords(coords, features, reduce=reduce)[0]["features"], [[value]])
    with pytest.raises(BAD_INPUT, match=r"unique.*rows 0 and 1 share position \(1, 1, 1\)"):
        tso.from_coords(coords, features, reduce="unique")
    with pytest.raises(BAD_INPUT, match=r"position \(2, 4\)"):
        tso.voxelize([[1.0, 2.0], [1.1, 2.1]], None, 0.5, reduce="unique")


def test_the_first_maximum_gets_the_gradient_and_nan_is_kept():
    grid, [grad] = with_gradients(
        lambda features: tso.from_coords([[0, 0]] * 3, features, reduce="max")[0],
        [[[-2.0, 1.0], [-1.0, np.nan], [-1.0, 5.0]]],
        np.ones,
    )
    assert_equal(grid["features"], [[-1, np.nan]])
    assert_equal(grad, [[0, 0], [1, 1], [0, 0]])


def test_dropped_points_do_not_leak_their_features():
    points = [[0.5], [np.nan], [np.inf], [-np.inf]]
    output, [grad] = with_gradients(
        lambda features: tso.to_points(*tso.voxelize(points, features, 1.0)),
        [[[2.0], [np.nan], [np.nan], [np.inf]]],
        np.ones,
    )
    assert_equal(output, [[2], [0], [0], [0]])
    assert_equal(grad, [[1], [0], [0], [0]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bounds", [None, (0.0, 70.4), (-40.0, 40.0), (-3.0, 1.02)])
def test_cell_edges(dtype, bounds):
    low, high = bounds or (0.0, 70.4)
    edges = np.append(low + 0.05 * np.arange(-2, 1700), [0, high]).astype(dtype)
    points = np.concatenate(
        [np.nextafter(edges, dtype(-1e9)), edges, np.nextafter(edges, dtype(1e9))]
    )
    grid, site = tso.voxelize(points[:, None], None, 0.05, bounds=bounds)

    exact = points.astype(np.float64)
    expected, kept = np.floor((exact - low) / 0.05), np.ones(len(points), bool)
    if bounds:
        extent = {70.4: 1408, 40.0: 1600, 1.02: 81}[high]
        assert_equal(grid["shape"], [1, extent])
        expected, kept = np.minimum(expected, extent - 1), (exact >= low) & (exact < high)
    assert_equal(site >= 0, kept)
    assert_equal(voxels_of(grid, site)[kept, 0], expected[kept])


def test_a_large_extent_is_not_cut_by_the_tolerance():
    grid, _ = tso.voxelize([[1.0]], None, 0.5, bounds=(0, 4_000_000))
    assert_equal(grid["shape"], [1, 8_000_000])


def test_map_coordinates_keep_their_precision_in_lists_and_distant_samples(rng):
    points = rng.uniform(0, 5, (2, 200, 3)) + np.array(
        [[[512000, 5400000, 0]], [[-9e7, -9e7, 9e7]]]
    )
    for given in (points, points.tolist()):
        assert_equal(voxels_of(*tso.voxelize(given, None, 0.05)), np.floor(points / 0.05))


def test_integer_points_and_features():
    grid, _ = tso.voxelize(np.array([[2**24 + 1], [3]], np.int32), np.array([[1], [2]]), 1)
    assert_equal(grid["coords"], [[0, 3], [0, 2**24 + 1]])
    assert grid["features"].dtype == tf.float32


@pytest.mark.parametrize("ragged_rank", [1, 2])
def test_ragged_batches_equal_padded_ones(rng, ragged_rank):
    clouds = [rng.integers(0, 4, (count, 2)).tolist() for count in (30, 0, 12, 0)]
    coords = tf.ragged.constant(clouds, ragged_rank=ragged_rank)
    points = tf.cast(coords, tf.float32) + 0.5
    padded = points.to_tensor(np.nan)
    expected, expected_site = tso.voxelize(padded, padded, 1.0)
    for grid, site in (tso.voxelize(points, points, 1.0), tso.from_coords(coords, points)):
        for key in grid:
            assert_equal(grid[key], expected[key])
        assert_equal(site.to_tensor(-1), expected_site)
        assert tso.to_points(grid, site).to_list() == points.to_list()


def test_ragged_features_must_split_like_the_points():
    points = tf.RaggedTensor.from_row_lengths(tf.zeros([3, 2]), [1, 2])
    with pytest.raises(BAD_INPUT, match="`features` must have as many points"):
        tso.voxelize(points, tf.RaggedTensor.from_row_lengths(tf.zeros([3, 1]), [2, 1]), 1.0)


@pytest.mark.parametrize("shape", [(0, 3), (2, 0, 3), (0, 5, 3), (2, 5, 3)])
def test_no_points_or_none_inside_the_bounds(shape):
    def round_trip(features):
        grid, site = tso.voxelize(np.full(shape, 9.0), features, 0.5, bounds=(0, 1))
        assert grid["features"].shape == (0, 4)
        assert_equal(grid["shape"], [shape[0] if len(shape) == 3 else 1, 2, 2, 2])
        return tso.to_points(grid, site)

    zeros = np.zeros((*shape[:-1], 4))
    output, [grad] = with_gradients(round_trip, [zeros + 1], np.ones)
    assert_equal(output, zeros)
    assert_equal(grad, zeros)


def test_batch_size_is_given_or_read():
    assert_equal(tso.from_coords([[0, 1]], None, shape=[3, 5])[0]["shape"], [3, 5])
    assert_equal(tso.from_coords([[1, 1]], None, shape=[None, 5])[0]["shape"], [2, 5])
    assert_equal(tso.from_coords(np.zeros((4, 0, 1), int), None)[0]["shape"], [4, -1])
    assert_equal(tso.from_coords([[2**31 - 2, 1]], None)[0]["shape"], [2**31 - 1, -1])


def test_static_shapes_and_unknown_ones():
    def function(points, features):
        grid, site = tso.voxelize(points, features, 0.5)
        return grid, tso.to_points(grid, site)

    known = tf.function(function).get_concrete_function(
        tf.TensorSpec([2, None, 3]), tf.TensorSpec([2, None, 5])
    )
    shapes = [tensor.shape.as_list() for tensor in tf.nest.flatten(known.structured_outputs)]
    assert shapes == [[None, 4], [None, 5], [4], [2, None, 5]]
    unknown = tf.function(function, input_signature=[tf.TensorSpec(None)] * 2)
    assert_equal(unknown([[0.1], [0.2]], [[1.0], [2.0]])[1], [[1.5], [1.5]])


POINT = [[0.0, 0.0, 0.0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tso.voxelize(tf.zeros([1, 3], tf.float16), None, 1), "autocast=False"),
        (lambda: tso.voxelize([0.0, 0.0], None, 1), r"`points` must have shape.*\[2\]"),
        (lambda: tso.voxelize([[0.0], [0.0, 1.0]], None, 1), "`points` must be a rectangular"),
        (lambda: tso.voxelize(np.zeros((1, 7)), None, 1), "1 to 6.*7"),
        (lambda: tso.voxelize([[1e30]], None, 1), r"int32.*`points` row 0 is \(1e\+30\)"),
        (lambda: tso.voxelize(POINT, None, 0), r"`voxel_size` must be positive.*\(0, 0, 0\)"),
        (lambda: tso.voxelize(POINT, None, np.nan), "`voxel_size` must be positive"),
        (lambda: tso.voxelize(POINT, None, [1, 1]), r"`voxel_size`.*3 axes.*\[2\]"),
        (lambda: tso.voxelize(POINT, None, 1, bounds=(1, 0)), "`bounds`.*low below high"),
        (lambda: tso.voxelize(POINT, None, 1, bounds=(0, 1, 2)), "`bounds` must be two corners"),
        (lambda: tso.voxelize(POINT, None, 1e-9, bounds=(0, 100)), "int32.*`bounds`"),
        (lambda: tso.voxelize(POINT, None, 1, mask=[True] * 2), r"`mask`.*\[1\].*\[2\]"),
        (lambda: tso.voxelize(POINT, None, 1, reduce="min"), "`reduce`.*'min'"),
        (lambda: tso.voxelize(POINT * 5, np.ones((6, 1)), 1), r"`features`.*\[5\].*\[6,1\]"),
        (lambda: tso.from_coords(POINT, None), "`coords` must be integers.*float64"),
        (lambda: tso.from_coords([[3, 0]], None, shape=[2, 5]), "`coords`.*index 3.*batch size 2"),
        (lambda: tso.from_coords([[-1, 0]], None), "`coords`.*sample index -1"),
        (lambda: tso.from_coords([[0, 0], [0, 5]], None, shape=[1, 5]), r"row 1.*\(5\).*extent 5"),
        (lambda: tso.from_coords([[0, -1]], None, shape=[1, 5]), r"\(-1\).*outside `shape`"),
        (lambda: tso.from_coords([[0, 2**31]], None), r"\(2147483648\).*within int32"),
        (lambda: tso.from_coords([[0, 0]], None, shape=[5]), r"`shape`.*\[2\].*\[1\]"),
        (lambda: tso.from_coords([[0, 0]], None, shape=[1, 2**32 + 5]), "`shape`.*int32"),
        (lambda: tso.to_points(tso.from_coords([[0, 0]], None)[0], [1]), "`site`.*1 rows.*is 1"),
        (lambda: tso.to_points(tso.from_coords([[0, 0]], None), [0]), "`grid` must be a grid"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()


@needs_data
@pytest.mark.parametrize(
    ("name", "size", "voxels", "neighbours"),
    [("lidar_kitti_000000", 0.05, 79931, 4.97), ("indoor_pcl_kinect1", 0.02, 29599, 13.05)],
)
def test_real_scans(name, size, voxels, neighbours):
    points = np.load(data_path(f"scans/{name}.npy"))[:, :3]
    grid, site = tso.voxelize(points, None, size)
    assert len(grid["coords"]) == voxels
    assert_equal(voxels_of(grid, site), np.floor(points.astype(np.float64) / size))
    counts = tso.submanifold_conv(grid, np.ones((3, 3, 3, 1, 1)))["features"]
    assert numbers(counts).mean() == pytest.approx(neighbours, abs=0.005)
