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
    masks = 2 ** np.arange(len(pairs)) @ (get(table) != ABSENT)
    assert_equal(order, np.argsort(masks, kind="stable"))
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


def check_convolution(rng, dtype, rows, inputs, outputs, groups=1, transposed=False, taps=3):
    tf32, stored = dtype == "tf32", "float32" if dtype == "tf32" else dtype
    shares = [1.0, 0.0, *rng.random(taps - 2)]  # One tap is always there, and one never.
    pairs = [
        [rng.permutation(n)[: int(rows * share)] for n in (rows + 2, rows)] for share in shares
    ]
    channels = (outputs // groups, inputs) if transposed else (inputs // groups, outputs)
    shapes = (rows + 2, inputs), (taps, *channels), (rows, outputs)
    host = [rng.standard_normal(shape).astype(stored) for shape in shapes]
    features, kernel, grad = map(put, host)
    table_and_order = [put(table_of(pairs, rows)), put(rng.permutation(rows).astype(np.uint32))]
    results = (
        gpu.convolve(features, kernel, table_and_order, groups, transposed, False, tf32),
        gpu.convolve(
            grad,
            kernel,
            gpu.reverse(table_and_order[0], rows + 2),
            groups,
            not transposed,
            False,
            tf32,
        ),
        gpu.correlate(features, kernel, table_and_order[0], grad, groups, transposed, tf32),
    )
    for actual, expected in zip(
        results, reference.convolve(*host[:2], pairs, host[2], transposed), strict=True
    ):
        assert_close(actual, expected, dtype)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(
    "case",
    [
        (1, 3, 4), (15, 7, 9), (16, 8, 16), (17, 15, 17), (31, 31, 33), (32, 32, 63), (33, 64, 65),
        (63, 129, 2), (64, 16, 128), (65, 33, 64, 1, True), (129, 20, 12, 2), (40, 6, 140, 2, True),
        (1023, 4, 3), (1024, 2, 8), (1025, 3, 1), (513, 5, 5, 5),
        (9, 3, 3, 1, False, 32), (9, 2, 3, 1, False, 33),
    ],
    ids=str,
)  # fmt: skip
def test_convolution(rng, dtype, case):
    check_convolution(rng, dtype, *case)


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_large_convolution(rng, dtype):
    check_convolution(rng, dtype, 30_001, 96, 160, taps=27)


def test_large_chunks_of_several_lists(rng):
    """So many taps fill the GPU by themselves, and each block then walks all the rows."""
    features, grad, table = (
        rng.standard_normal((1100, 2)),
        rng.standard_normal((1100, 1)),
        np.full((2048, 1100), ABSENT, np.uint32),
    )
    table[5] = np.arange(1100)
    expected = np.zeros((2048, 2, 1))
    expected[5] = features.T @ grad
    assert_close(
        gpu.correlate(*map(put, (features, expected, table, grad)), 1, False, False),
        expected,
        "float64",
    )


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


@every_dtype
@pytest.mark.parametrize(
    ("mode", "first", "second", "aligned"),
    [
        ("iou", (15,), (257,), False),
        ("iof", (16,), (1,), False),
        ("giou", (2, 1, 17), (3, 9), False),
        ("diou", (2, 33), (33,), True),
        ("ciou", (33,), (8,), False),
    ],
)
def test_boxes(rng, mode, first, second, aligned, dtype):
    host = [
        (rng.uniform(0, 4, (*shape, 4)) + np.array([0, 0, 5, 5])).astype(dtype)
        for shape in (first, second)
    ]
    boxes, expected = list(map(put, host)), reference.overlaps(*host, mode, aligned)
    assert_close(gpu.overlaps(*boxes, mode, aligned, None, 0), expected, dtype)

    upstream = rng.standard_normal(expected.shape).astype(dtype)
    for side in (0, 1):
        grad = get(gpu.overlaps(*boxes, mode, aligned, put(upstream), side)).astype(np.float64)
        step = 1e-7 * rng.standard_normal(grad.shape)
        ends = [
            reference.overlaps(
                *(
                    b.astype(np.float64) + sign * step if i == side else b
                    for i, b in enumerate(host)
                ),
                mode,
                aligned,
            )
            for sign in (1, -1)
        ]
        slope = np.sum((ends[0] - ends[1]) / 2 * upstream.astype(np.float64))
        assert np.sum(grad * step) == pytest.approx(
            slope, abs=max(TOLERANCE[dtype], 1e-6) * np.abs(grad * step).sum()
        )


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
