"""Every kernel against the NumPy reference, at sizes around the edges of its tiles.

Tests named `large` are left out under the sanitizers.
"""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put
from checks import ABSENT, TOLERANCE, assert_close, assert_equal, every_dtype, table_of

from tests import reference


def test_grid_checks():
    def grid(*positions):
        return put(np.array([[0, p] for p in positions])), [1, 9]

    gpu.check_grids(grid(1, 2, 3), grid(1, 2, 3))
    with pytest.raises(RuntimeError, match="row 2 is a duplicate"):
        gpu.check_grids(grid(1, 2, 2, 2), grid(1, 2, 2, 2))
    with pytest.raises(RuntimeError, match=r"same sites.*row 1"):
        gpu.check_grids(grid(1, 2, 4), grid(1, 3, 5))
    with pytest.raises(RuntimeError, match="row 1"):
        gpu.build_table(grid(1, -(2**62), 2**62), [3], [2], [1], [1, 1], False, None, [])


@pytest.mark.parametrize("unit", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("count", [1, 8, 9, 300])
def test_pieces(rng, unit, count):
    pieces = [
        rng.integers(0, 256, (7, unit * width), np.uint8) for width in rng.integers(1, 4, count)
    ]
    joined, parts = put(np.hstack(pieces) * 0), [put(piece * 0) for piece in pieces]
    gpu.move_pieces(joined, list(map(put, pieces)), True)
    gpu.move_pieces(joined, parts, False)
    for actual, expected in zip([joined, *parts], [np.hstack(pieces), *pieces], strict=True):
        assert_equal(actual, expected)


def random_sites(rng, count, shape):
    return np.unique(rng.integers(0, shape, (count, len(shape))), axis=0)


@every_dtype
@pytest.mark.parametrize("pooling", range(4))
def test_pool(rng, pooling, dtype):
    coords, window = random_sites(rng, 300, (2, 20, 20)), ((3, 3), 2, 1, 1)
    sites = reference.reached_sites(coords, *window, (11, 11))
    pairs = reference.pairs(coords, sites, *window)
    features, grad = (rng.standard_normal((len(x), 5)).astype(dtype) for x in (coords, sites))
    results = gpu.pool(put(features), put(table_of(pairs, len(sites))), put(grad), pooling)
    expected = reference.pool(features, pairs, grad, ["max", "sum", "active", "window"][pooling])
    for actual, values in zip(results, expected, strict=True):
        assert_close(actual, values, dtype)


@every_dtype
@pytest.mark.parametrize("count", [0, 1, 700])
def test_through_dense(rng, count, dtype):
    shape = (3, 17, 19)
    coords = random_sites(rng, count, shape)
    features, cells = rng.uniform(1, 2, (len(coords), 3)).astype(dtype), coords @ (17 * 19, 19, 1)
    found, found_cells, dense = gpu.through_dense(put(features), (put(coords), shape), 3 * 17 * 19)
    expected = np.zeros(dense.shape)
    expected[cells] = 2 * features.astype(np.float64)
    assert_close(dense, expected, dtype)
    assert_equal(found, coords)
    assert_equal(found_cells, cells)


@pytest.mark.parametrize(("count", "share"), [(0, 1), (9, 0), (9, 1), (700, 0.5)])
def test_prune_match_and_move(rng, count, share):
    coords = random_sites(rng, count, (3, 17, 19))
    keep = rng.random(len(coords)) < share
    expected = coords[keep], np.flatnonzero(keep), reference.match(coords, coords[keep])
    results = gpu.sift((put(coords), (3, 17, 19)), put(keep))
    for actual, values in zip(results, [*expected, np.add(coords, (1, 0, 0))], strict=True):
        assert_equal(actual, values)


def test_a_scan_of_several_tiles(rng):
    coords, keep = np.insert(np.arange(10_001)[:, None], 0, 0, axis=1), rng.random(10_001) < 0.6
    assert_equal(gpu.sift((put(coords), (1, -1)), put(keep))[1], np.flatnonzero(keep))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "uint32", "int64"])
def test_memory_that_was_never_written_passes_for_no_result(dtype):
    if not gpu.poisons():
        pytest.skip("new memory is not filled")
    values = get(gpu.Array([3], dtype))
    if dtype in TOLERANCE:
        assert np.isnan(values.astype(np.float64)).all()
    else:
        assert ((values > 10**9) & (values != ABSENT)).all()
