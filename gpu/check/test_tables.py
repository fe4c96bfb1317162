"""Tables against the NumPy reference, and their tiled form against its definition."""

import numpy as np
import pytest
import tfso_gpu as gpu
from arrays import get, put
from checks import ABSENT, assert_equal, table_of

from tests import reference

TILE_ROWS, STRIP_ROWS = 128, 16


def check_tiled_form(order, table):
    """Reads `order` as gpu/grids/tiled_table.h lays it out. Returns the rows, in their order."""
    taps, outputs = table.shape
    tiles, masks, padded_taps = -(-outputs // TILE_ROWS), -(-taps // 32), -(-taps // 4) * 4
    tile_size = TILE_ROWS + 8 * masks + padded_taps * TILE_ROWS
    by_tile, counts, lists = np.split(order, np.cumsum([tiles * tile_size, taps]))
    rows, strip_masks, entries = np.split(
        by_tile.reshape(tiles, -1), np.cumsum([TILE_ROWS, 8 * masks]), axis=1
    )
    rows = rows.ravel()
    assert sorted(rows[:outputs]) == list(range(outputs))
    assert np.all(rows[outputs:] == ABSENT)

    expected = np.full((32 * masks, len(rows)), ABSENT)
    expected[:taps, :outputs] = table[:, rows[:outputs]]
    # Within each 32 rows, entries are stored as the transpose of a 4 x 8 matrix.
    in_row_order = entries.reshape(tiles, padded_taps, -1, 8, 4).transpose(1, 0, 2, 4, 3)
    np.testing.assert_array_equal(in_row_order.reshape(padded_taps, -1), expected[:padded_taps])
    in_strip = (expected != ABSENT).reshape(masks, 32, tiles, -1, STRIP_ROWS).any(-1)
    expected_masks = np.einsum("mbts,b->tms", in_strip, 2 ** np.arange(32))
    np.testing.assert_array_equal(strip_masks, expected_masks.reshape(tiles, -1))

    for of_tap, count, listed in zip(table, counts, lists.reshape(taps, -1), strict=True):
        np.testing.assert_array_equal(listed[:count], np.flatnonzero(of_tap != ABSENT))
    return rows[:outputs]


def random_table(rng, taps, rows):
    entries = rng.integers(0, rows, (taps, rows))
    return np.where(rng.random((taps, rows)) < 0.3, entries, ABSENT).astype(np.uint32)


@pytest.mark.parametrize(
    ("taps", "rows"),
    [(1, 1), (3, 127), (4, 128), (5, 129), (32, 33), (33, 300), (8, 2048), (8, 4100), (9, 2049)],
)
def test_tiled_form(rng, taps, rows):
    table = random_table(rng, taps, rows)
    check_tiled_form(get(gpu.tile(put(table), rows)), table)


def test_large_tiled_form(rng):
    table = random_table(rng, 40, 70_000)
    check_tiled_form(get(gpu.tile(put(table), 70_000)), table)


@pytest.mark.parametrize("rows", [2000, 5000], ids=["sorted in a block", "sorted as a whole"])
def test_neighbouring_rows_differ_in_at_most_one_tap(rng, rows):
    patterns = rng.permutation(rows) % 512
    table = np.where(patterns >> np.arange(9)[:, None] & 1, 0, ABSENT).astype(np.uint32)
    ordered = table[:, check_tiled_form(get(gpu.tile(put(table), rows)), table)]
    assert np.sum(ordered[:, 1:] != ordered[:, :-1]) == 511


@pytest.mark.parametrize("seed", range(36))
def test_tables(seed):
    rng = np.random.default_rng(seed)
    ndim, transposed, batch = seed % 3 + 1, seed % 2 == 1, [3, 200][seed % 5 == 0]
    size, stride, dilation = rng.integers(1, 4, (3, ndim))
    coords = np.unique(
        np.column_stack([rng.integers(0, batch, 90), rng.integers(-5, 5, (90, ndim))]), axis=0
    )
    shape, window = [batch] + [-1] * ndim, (size, stride, dilation, size // 2)
    out_coords = reference.reached_sites(coords, *window, shape[1:], transposed)
    if has_target := seed % 4 > 1:
        out_coords = np.unique(np.vstack([out_coords[::2], coords]), axis=0)
    target = (put(out_coords), shape) if has_target else None
    taps = rng.permutation(size.prod())[:5].tolist() if seed % 8 > 5 else []
    padding = np.repeat(size // 2, 2)
    table, order, found = gpu.build_table(
        (put(coords), shape), size, stride, dilation, padding, transposed, target, taps
    )
    if not has_target:
        assert_equal(found, out_coords)
    pairs = reference.pairs(coords, out_coords, *window, transposed)
    pairs = [pairs[tap] for tap in taps] or pairs
    assert_equal(table, table_of(pairs, len(out_coords)))
    check_tiled_form(get(order), get(table))
    assert_equal(
        gpu.reverse(table, len(coords))[0], table_of([p[::-1] for p in pairs], len(coords))
    )


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("inputs", "outputs"), [(0, 2), (2, 0)])
def test_a_table_with_one_empty_side(inputs, outputs, transposed):
    grid, target = (
        (put(np.array([[0, 1], [2, 1]])[:count]), [3, 9]) for count in (inputs, outputs)
    )
    table, _, _ = gpu.build_table(grid, [3], [1], [1], [1, 1], transposed, target, [])
    assert_equal(table, np.full((3, outputs), ABSENT))
