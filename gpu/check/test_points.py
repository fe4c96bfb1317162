"""Finding sites and merging points, against NumPy.

Tests named `large` are left out under the sanitizers.
"""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put
from checks import assert_close, assert_equal, every_dtype

REDUCTIONS = ["sum", "mean", "max", "first", "last"]
every_reduction = pytest.mark.parametrize("reduce", REDUCTIONS)
ANY_BATCH = 2**31 - 1


def check_coords(coords, batch):
    found = gpu.find_sites(put(coords), [batch] + [-1] * (coords.shape[1] - 1), [])
    for actual, expected in zip(found, np.unique(coords, axis=0, return_inverse=True), strict=True):
        assert_equal(actual, expected)


def check_sites(rng, count, ndim, batch):
    points = rng.normal(0, 3, (count, ndim)) + 5.4e6
    cells = np.floor(points / 0.7).astype(np.int64)
    check_coords(np.column_stack([rng.integers(0, batch, count), cells]), batch)
    check_points_in(cells, points, 0.7)


def check_points_in(cells, points, voxel_size):
    """Every fifth point is dropped."""
    count, ndim = points.shape
    kept = np.arange(count) % 5 != 1
    points[~kept] = np.nan
    coords, site = gpu.find_sites(put(points), [1] + [-1] * ndim, [voxel_size] * ndim)
    voxels, rows = np.unique(cells[kept], axis=0, return_inverse=True)
    expected_site = np.full(count, -1)
    expected_site[kept] = rows
    assert_equal(coords, np.insert(voxels, 0, 0, axis=1))
    assert_equal(site, expected_site)


@pytest.mark.parametrize(
    ("count", "ndim", "batch"),
    [
        (1, 1, 1), (7, 6, 900), (8, 2, 3), (257, 3, 2), (1023, 1, 1023), (1024, 2, 1024),
        (1025, 3, 1025), (2049, 3, 5000), (3073, 6, 2),
    ],
)  # fmt: skip
def test_sites(rng, count, ndim, batch):
    check_sites(rng, count, ndim, batch)


@pytest.mark.parametrize("count", [500_000, 2**20, 2**20 + 1])
def test_large_sites(rng, count):
    check_sites(rng, count, 3, 8)


@pytest.mark.parametrize("samples", [1, 1023, 1024, 1025, 1500, 1501, ANY_BATCH])
def test_a_batch_size_far_above_the_points(rng, samples):
    coords = rng.integers([0, -3], [samples, 3], (1500, 2))
    coords[700, 0] = samples - 1
    check_coords(coords, ANY_BATCH)


@pytest.mark.parametrize("cells", [1, 255, 256, 257, 2**32 - 1, 2**32])
def test_keys_at_the_edge_of_their_bits(cells):
    """A dropped point must still sort after the last cell."""
    points = np.array([[np.nan], [cells - 1], [np.nan], [0]]) - 2**31
    coords, site = gpu.find_sites(put(points), [1, -1], [1.0])
    assert_equal(coords, np.unique([[0, -(2**31)], [0, cells - 1 - 2**31]], axis=0))
    assert_equal(site, [-1, min(cells - 1, 1), -1, 0])


def test_no_point_is_kept():
    coords, site = gpu.find_sites(put(np.full((3, 2), np.nan)), [1, -1, -1], [1.0, 1.0])
    assert coords.shape == [0, 3]
    assert_equal(site, [-1] * 3)


@pytest.mark.parametrize("sample", [0, 10**6])
@pytest.mark.parametrize("last", [2**31 - 2, 2**31 - 1], ids=["keys", "no keys"])
def test_around_the_most_cells_that_have_keys(sample, last):
    check_coords(np.array([[sample, 2**31 - 1, last], [sample, 0, 0]]), ANY_BATCH)


@pytest.mark.parametrize("ndim", [2, 3, 6])
def test_cells_too_far_apart_for_keys(rng, ndim):
    cells = rng.choice([-(2**31), -1, 0, 2**31 - 1], (1500, ndim))
    check_coords(np.column_stack([rng.integers(0, 3, 1500), cells]), 3)
    check_points_in(cells, cells + 0.5, 1.0)


def test_float32_points(rng):
    points = rng.uniform(-9, 9, (1500, 3)).astype(np.float32)
    check_points_in(np.floor(points.astype(np.float64) / 0.7).astype(np.int64), points, 0.7)


def test_sorts_and_running_totals_of_several_tiles(rng):
    """In the emulator, a block of the running totals then takes two tiles."""
    check_coords(rng.integers(0, [2, 70, 70], (9001, 3)), 2)


def test_the_first_bad_point_is_named():
    coords = np.zeros((3000, 2), np.int64)
    coords[[1500, 2500], 1] = 9
    with pytest.raises(RuntimeError, match="row 1500"):
        gpu.find_sites(put(coords), [1, 9], [])


def shuffled_sites(rng, counts):
    """`site` for rows with so many points each, and for three dropped points."""
    return rng.permutation(np.repeat(np.arange(-1, len(counts)), [3, *counts]))


def reduce_points(values, site, grad, reduce):
    return gpu.points(put(values), put(site), put(grad), REDUCTIONS.index(reduce))


def check_points(rng, site, sites, values, reduce):
    dtype, channels = values.dtype.name, values.shape[1]
    grad = rng.standard_normal((sites, channels)).astype(dtype)
    merged, to_values, spread = reduce_points(values, site, grad, reduce)

    values = values.astype(np.float64)
    expected = np.zeros(grad.shape)
    shares = np.zeros_like(values)
    for row in np.unique(site[site >= 0]):
        points = np.flatnonzero(site == row)
        winner = {"max": values[points].argmax(0), "first": 0, "last": -1}.get(reduce)
        if winner is None:
            expected[row] = getattr(values[points], reduce)(0)
            shares[points] = 1 if reduce == "sum" else 1 / len(points)
        else:
            expected[row] = values[points[winner], range(channels)]
            shares[points[winner], range(channels)] = 1
    if reduce in ("sum", "mean"):
        assert_close(merged, expected, dtype)
    else:
        np.testing.assert_array_equal(get(merged).astype(np.float64), expected)
    grad_of_points = np.vstack([grad.astype(np.float64), np.zeros(channels)])[site]
    assert_close(spread, grad_of_points, dtype)
    assert_close(to_values, shares * grad_of_points, dtype)


@every_dtype
@every_reduction
@pytest.mark.parametrize("channels", [1, 3, 16, 17])
def test_points(rng, channels, reduce, dtype):
    """A site of more than 64 points gets a block. Each of 16 lanes then sums runs of 64."""
    counts = [0, 1, 63, 64, 65, 0, 2, 255, 256, 257, 1023, 1024, 1025, 5, 0]
    site = shuffled_sites(rng, counts)
    values = rng.standard_normal((len(site), channels)).astype(dtype)
    check_points(rng, site, len(counts), values, reduce)


@every_reduction
@pytest.mark.parametrize("sites", [1, 255, 256, 257, 600])
def test_points_around_a_block_of_sites(rng, sites, reduce):
    site = shuffled_sites(rng, [*rng.integers(0, 3, sites - 1), 70])
    check_points(rng, site, sites, rng.standard_normal((len(site), 2), np.float32), reduce)


@every_reduction
@pytest.mark.parametrize("points", [0, 5])
def test_sites_with_no_points(rng, points, reduce):
    check_points(rng, np.full(points, -1), 3, np.ones((points, 2), np.float32), reduce)


@every_reduction
def test_a_site_out_of_range_touches_no_memory(reduce):
    site = np.array([0, 2, -2, 2**32, 2**62, -(2**63)])
    with pytest.raises(RuntimeError, match="entry 1 is 2"):
        reduce_points(np.ones((6, 2)), site, np.ones((2, 2)), reduce)


def test_the_first_maximum_of_a_crowded_site_wins(rng):
    site = shuffled_sites(rng, [40, 3000])
    values = np.zeros((len(site), 4), np.float32)
    values[rng.integers(100, len(site), 200), 1] = 1
    values[:, 2] = np.inf
    values[rng.integers(100, len(site), 200), 2] = np.nan
    values[:, 3] = -np.inf
    check_points(rng, site, 2, values, "max")


@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_a_site_has_the_same_bits_in_any_company(rng, reduce):
    site = shuffled_sites(rng, [50, 900, *[1] * 300, 65])
    values = rng.standard_normal((len(site), 3), np.float32)
    grad = np.ones((303, 3), np.float32)
    together = get(reduce_points(values, site, grad, reduce)[0])
    assert_equal(reduce_points(values, site, grad, reduce)[0], together)
    for row in (0, 1, 302):
        own = site == row
        alone = reduce_points(values[own], 0 * site[own], grad[:1], reduce)[0]
        assert_equal(alone, together[[row]])


def test_more_points_than_the_emulator_sorts_in_32_bits(rng):
    site = shuffled_sites(rng, [2, 2**18])
    check_points(rng, site, 2, np.full((len(site), 1), 0.1, np.float32), "mean")


@every_reduction
def test_large_voxel(rng, reduce):
    values = np.tile(np.float32([0.1, 0.3, 0.7]), (10**6, 1))
    check_points(rng, np.zeros(10**6, np.int64), 1, values, reduce)


def test_offsets(rng):
    points = rng.uniform(-9, 9, (300, 3))
    assert_equal(
        gpu.offsets(put(points), [0.4, 1, 3]),
        (points / [0.4, 1, 3]) - np.floor(points / [0.4, 1, 3]) - 0.5,
    )


@pytest.mark.parametrize("most", [1, 3, 400])
def test_first_points(rng, most):
    site = rng.integers(-1, 40, 300)
    earlier = np.tril(site[:, None] == site, -1).sum(1)
    assert_equal(gpu.first_points(put(site), 40, most), np.where(earlier < most, site, -1))
