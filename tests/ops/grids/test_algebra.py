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
    check_second_derivatives,
    grid_at,
    grid_signature,
    normal,
    numbers,
    random_grid,
    with_gradients,
)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("count", "share"), [(0, 1), (50, 0), (50, 1), (9000, 0.01), (9000, 0.6)])
def test_prune(rng, count, share, dtype):
    grid = random_grid(rng, (200, 200), count, 33, dtype)
    keep = rng.random(len(grid["coords"])) < share
    kept, [grad] = with_gradients(
        lambda x: tso.prune({**grid, "features": x}, keep), [grid["features"]], np.ones
    )
    for key in ("features", "coords"):
        assert_equal(kept[key], grid[key].numpy()[keep])
    assert_equal(kept["shape"], grid["shape"])
    assert_equal(numbers(grad), np.tile(keep[:, None], 33))


def test_keep_may_be_a_list_or_a_column():
    for keep in ([False, True], [[False], [True]]):
        assert_equal(tso.prune(grid_at([[3], [4]]), keep)["coords"], [[0, 4]])


@pytest.mark.parametrize("ndim", [1, 3, 6])
@pytest.mark.parametrize("counts", [(0, 9), (9, 0), (20000, 30), (30, 20000), (9000, 9000)])
def test_match(rng, ndim, counts):
    extent = (round(9000 ** (1 / ndim)),) * ndim
    a, b = (random_grid(rng, extent, count, 1, bounded=False) for count in counts)
    assert_equal(tso.match(a, b), reference.match(a["coords"].numpy(), b["coords"].numpy()))


def test_match_at_the_ends_of_int32_and_across_batch_sizes():
    ends = [[-(2**31), 0], [2**31 - 1, 0]]
    other, _ = tso.from_coords([[0, *ends[1]], [4, *ends[0]]], None)
    assert_equal(tso.match(grid_at(ends), other), [-1, 0])


def test_match_serves_the_older_comparison_of_sparseconvnet():
    """-1 for a site wrongly dropped, and 1 for one wrongly kept."""
    full, wanted = grid_at([[0], [1], [2], [3]]), grid_at([[0], [1], [9]])
    kept = tso.prune(full, [True, False, True, False])
    is_kept, is_wanted = (np.int32(tso.match(full, grid) >= 0) for grid in (kept, wanted))
    assert_equal(is_kept - is_wanted, [0, -1, 1, 0])


@pytest.mark.parametrize("traced", [False, True])
def test_append_keeps_empty_samples(rng, traced):
    grids = [random_grid(rng, (4, 5), count, 2, batch=b) for count, b in ((2, 5), (0, 2), (9, 1))]
    append = tf.function(tso.append, [[grid_signature(2, 2)] * 3]) if traced else tso.append
    assert_equal(tso.to_dense(append(grids)), tf.concat([*map(tso.to_dense, grids)], 0))
    tf.nest.map_structure(assert_equal, tso.append(grids[:1]), grids[0])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("counts", [(0, 0), (0, 9), (9, 0), (5000, 4000, 30)])
def test_add_takes_the_union(rng, counts, dtype):
    grids = [random_grid(rng, (70, 70), count, 19, dtype, bounded=False) for count in counts]
    coords, features = (np.concatenate([g[key] for g in grids]) for key in ("coords", "features"))
    sites, site = np.unique(coords, axis=0, return_inverse=True)
    expected, upstream = np.zeros((len(sites), 19)), normal(rng, (len(sites), 19), dtype)
    np.add.at(expected, site, numbers(features))
    total, grads = with_gradients(
        lambda *xs: tso.add([{**g, "features": x} for g, x in zip(grids, xs, strict=True)]),
        [grid["features"] for grid in grids],
        upstream,
    )
    assert_equal(total["coords"], sites)
    assert_close(total["features"], expected)
    assert_equal(tf.concat(grads, 0), tf.gather(upstream, site))


@pytest.mark.parametrize("traced", [False, True])
def test_add_never_pairs_rows_by_number(traced):
    add = tf.function(tso.layers.Add(), [[grid_signature(1, 1)] * 2]) if traced else tso.add
    total = add([grid_at([[0], [1]], [1, 2]), grid_at([[0], [2]], [10, 20])])
    assert_equal(total["coords"][:, 1], [0, 1, 2])
    assert_equal(total["features"][:, 0], [11, 2, 20])
    with pytest.raises(BAD_INPUT, match=r"same `shape`.*\(1, -1\) and \(1, 5\)"):
        add([grid_at([[0]]), grid_at([[0]], extent=[5])])


def test_half_types_are_added_in_float32():
    grids = [{**grid_at([[0]]), "features": tf.constant([[x]], tf.float16)} for x in (2048, 1, 1)]
    assert_equal(tso.add(grids)["features"], [[2050]])


def test_adding_a_subset_keeps_the_tables():
    grid = grid_at([[0], [1]])
    assert tso.add([grid, grid_at([[1]])])["coords"] is grid["coords"]


def test_second_derivatives(rng):
    a, b = (random_grid(rng, (4, 4), 12, 2, tf.float64) for _ in "ab")

    def everything(x, y):
        total = tso.add([{**a, "features": x}, {**b, "features": y}])
        both = tso.append([total, {**a, "features": x}])
        return tso.prune(both, both["coords"][:, 1] > 0)["features"]

    check_second_derivatives(everything, [a["features"], b["features"]])


@pytest.mark.parametrize("bounded", [True, False])
def test_coarsen_floors(rng, bounded):
    grid = random_grid(rng, (13, 8, 9), 90, 1, bounded=bounded)
    coarse = tso.coarsen(grid, (2, 3, 1))
    assert_equal(coarse["coords"], np.unique(grid["coords"] // [1, 2, 3, 1], axis=0))
    assert_equal(coarse["shape"], [2, 7, 3, 9] if bounded else [2, -1, -1, -1])
    assert_equal(
        tso.coarsen(grid, 99)["coords"], np.unique(grid["coords"] // [1, 99, 99, 99], axis=0)
    )


REPEATED = {"features": [[1.0], [2.0]], "coords": [[0, 1], [0, 1]], "shape": [1, -1]}
ONE = grid_at([[0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tso.prune(ONE, [True, True]), r"`keep`.*\[1\].*\[2\]"),
        (lambda: tso.prune(ONE, [0.3]), "`keep` must be bool"),
        (lambda: tso.prune(REPEATED, [True, True]), r"duplicate of position \(1\)"),
        (lambda: tso.match(ONE, REPEATED), r"`b` row 1.*duplicate"),
        (lambda: tso.match(REPEATED, ONE), r"`a` row 1.*duplicate"),
        (lambda: tso.add([ONE, REPEATED]), "row 1.*duplicate"),
        (lambda: tso.append([ONE, REPEATED]), "row 1.*duplicate"),
        (lambda: tso.match(ONE, grid_at([[0, 0]])), "same extents"),
        (lambda: tso.match(*(grid_at([[0]], extent=[n]) for n in (4, 8))), r"\(4\) and \(8\)"),
        (lambda: tso.append([ONE, grid_at([[0]], extent=[5])]), r"(?s)same extents.*-1.*5"),
        (lambda: tso.append([ONE, grid_at([[0, 0]])]), r"columns.*\[2, 3\]"),
        (lambda: tso.append([ONE, {**ONE, "features": [[1, 2]]}]), r"channel counts.*\[1, 2\]"),
        (lambda: tso.add([ONE, {**ONE, "features": [[1, 2]]}]), r"channel counts.*\[1, 2\]"),
        (lambda: tso.append([{**ONE, "shape": [2**30, 1]}] * 2), "int32"),
        (lambda: tso.append([]), "at least one grid"),
        (lambda: tso.add(ONE), "list"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BAD_INPUT, match=message):
        call()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": tf.ones([3, 1])}, "row"),
        ({"features": tf.ones([2])}, "`features` must have shape"),
        ({"shape": tf.constant([1, 4])}, "extent"),
    ],
)
def test_a_checked_grid_is_checked_again_once_it_is_changed(change, message):
    grid = grid_at([[0], [7]])
    with pytest.raises(BAD_INPUT, match=message):
        tso.append([{**grid, **change}])


def test_a_checked_grid_may_be_given_other_types():
    grid = grid_at([[0], [7]])
    for change in (
        {"features": tf.ones([2, 1], tf.int32)},
        {"shape": tf.constant([1, -1], tf.int64)},
    ):
        tf.nest.map_structure(assert_equal, tso.prune({**grid, **change}, [True, True]), grid)
