"""Curves, and attention within patches along them."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests import published_reference as reference
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    TOLERANCE,
    assert_close,
    assert_equal,
    count_ops,
    grid_signature,
    needs_data,
    normal,
    numbers,
    only_on_the_cpu,
    recorded_network,
    run_forked,
    with_gradients,
)
from tf_sparse_ops._ops.grids.attention import patch_attention
from tf_sparse_ops._ops.grids.curves import CURVES
from tf_sparse_ops._ops.plumbing.library import raw_ops


@needs_data
@pytest.mark.parametrize("version", "ab")
def test_pointcepts_codes(version):
    arrays, spec, _ = recorded_network(f"ptv3_codes_{version}")
    for depth in spec["depths"]:
        grid, site = tso.from_coords(arrays[f"coords_{depth}"], None)
        for curve, codes in zip(spec["order"], arrays[f"codes_{depth}"], strict=True):
            assert_equal(tso.curve_codes(grid, curve, depth=depth).numpy()[site], codes)
            assert_equal(tso.curve_codes(grid, curve).numpy()[site], codes)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize(("ndim", "depth"), [(1, 31), (2, 1), (3, 12), (6, 10)])
def test_codes_against_the_reference(rng, curve, ndim, depth):
    coords = rng.integers(0, [3] + [2**depth] * ndim, (6, 1 + ndim))
    grid, _ = tso.from_coords(coords, None)
    wanted = [reference.curve_code(coord, curve, depth) for coord in grid["coords"].numpy()]
    assert_equal(tso.curve_codes(grid, curve, depth=depth), wanted)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("ndim", [1, 2, 3, 5])
def test_each_sample_has_its_own_depth(rng, curve, ndim):
    depths = {0: 3, 1: 7, 2: 0, 4: 5, 5: 1}
    sides = [[1] + [2**depth] * ndim for depth in depths.values()]
    coords = np.concatenate(
        [[np.subtract(side, 1), *rng.integers(0, side, (5, 1 + ndim))] for side in sides]
    )
    coords[:, 0] = np.repeat(list(depths), 6)
    grid, _ = tso.from_coords(coords, None)
    wanted = [
        sample * 2 ** (7 * ndim) + reference.curve_code([0, *place], curve, max(depths[sample], 1))
        for sample, *place in grid["coords"].numpy().tolist()
    ]
    assert_equal(tso.curve_codes(grid, curve), wanted)


@pytest.mark.parametrize("ndim", [2, 3, 4])
def test_hilberts_curve_steps_to_a_neighbour_and_visits_every_cell(ndim):
    grid, _ = tso.from_coords(np.array(list(np.ndindex(1, *[8] * ndim))), None)
    codes = tso.curve_codes(grid, "hilbert").numpy()
    assert_equal(np.sort(codes), np.arange(8**ndim))
    assert np.all(np.abs(np.diff(grid["coords"].numpy()[np.argsort(codes)], axis=0)).sum(1) == 1)


def test_the_codes_of_nothing_and_of_the_origin():
    nothing, _ = tso.from_coords(np.zeros((0, 4), int), None)
    assert tso.curve_codes(nothing, "z").shape == tso.curve_codes(nothing, "hilbert").shape == (0,)
    assert_equal(tso.curve_codes(tso.from_coords([[0, 0], [3, 0]], None)[0], "hilbert"), [0, 3])


@pytest.mark.parametrize(
    ("coord", "curve", "depth", "message"),
    [
        ([0, -3, 0, 0], "z", None, "from 0 up.*-3.*`bounds`"),
        ([0, -3, 0, 0], "hilbert", None, "from 0 up.*-3.*`bounds`"),
        ([0, 2**21, 0, 0], "hilbert", None, "63 bits"),
        ([0, 8, 0, 0], "z", 3, "`depth` is 3.*8 needs 4"),
        ([0, 2**21, 0, 0], "z", None, "63 bits"),
        ([1, 0, 0, 0], "z", 21, "63 bits.*sample index 1"),
        ([0, 0, 0, 0], "z", 0, "`depth` must be at least 1"),
        ([0, 0, 0, 0], "morton", None, "`curve`"),
    ],
)
def test_what_a_code_cannot_hold_is_refused(coord, curve, depth, message):
    with pytest.raises(BAD_INPUT, match=message):
        tso.curve_codes(tso.from_coords([coord], None)[0], curve, depth=depth)


def check_attention(rng, lengths, heads, depth, patch_size, dtype, spread=1):
    samples = np.repeat(np.arange(len(lengths)), lengths)
    grid, _ = tso.from_coords(np.c_[samples, np.arange(len(samples))], None)
    codes = samples * len(samples) + rng.permutation(len(samples))
    qkv = normal(rng, (len(samples), 3 * heads * depth), dtype) * spread
    upstream = normal(rng, (len(samples), heads * depth), dtype)

    def attend(features):
        return patch_attention({**grid, "features": features}, np.argsort(codes), heads, patch_size)

    output, [grad] = with_gradients(attend, [qkv], upstream)
    wanted = reference.attention(numbers(qkv), samples, codes, heads, patch_size, numbers(upstream))
    assert_close(output["features"], wanted[0], spread**2 * TOLERANCE[dtype])
    # The gradient is computed from the rounded output, and then rounded itself.
    assert_close(grad, wanted[1], 2 * spread**2 * TOLERANCE[dtype])


@pytest.mark.parametrize("dtype", DTYPES)
def test_short_empty_exact_and_left_over_samples(rng, dtype):
    check_attention(rng, [3, 0, 8, 9, 1, 15, 16, 21, 0], 2, 4, 8, dtype)


@pytest.mark.parametrize("patch_size", [1, 23, 24, 25, 64, 65, 95, 96, 97, 193, 2**31 - 1])
def test_patches_around_the_sizes_of_a_tile(rng, patch_size):
    check_attention(rng, [230, 50], 1, 16, patch_size, tf.float32)


@pytest.mark.parametrize("depth", [1, 3, 8, 15, 17, 24, 40])
def test_heads_of_any_width(rng, depth):
    check_attention(rng, [45], 3, depth, 30, tf.float32)


def test_scores_far_beyond_the_range_of_exp(rng):
    check_attention(rng, [250], 1, 4, 200, tf.float32, spread=8)


def test_no_sites(rng):
    check_attention(rng, [0], 2, 4, 8, tf.float32)


def test_a_nan_stays_in_its_patch(rng):
    grid, _ = tso.from_coords(np.c_[[0] * 8 + [1] * 3, range(11)], rng.random((11, 6), np.float32))
    features = grid["features"].numpy()
    features[5, 2] = np.nan  # In a key.
    output = patch_attention({**grid, "features": tf.constant(features)}, np.arange(11), 1, 4)
    assert_equal(np.isnan(output["features"]).all(1), [0] * 4 + [1] * 4 + [0] * 3)


@pytest.mark.parametrize("count", [0, 1, 255, 3000])
def test_the_order_of_codes(rng, count):
    codes = rng.integers(0, 2**63, 1000)[rng.integers(0, 1000, count)]
    assert_equal(raw_ops.sparse_ops_curve_order(codes), np.argsort(codes, kind="stable"))


def test_the_op_sorts_codes_itself_as_stored_graphs_need(rng):
    qkv, codes, coords = normal(rng, (30, 12)), rng.permutation(30), np.zeros((30, 2), np.int64)

    def results(codes, **options):
        def attend(qkv):
            sizes = {"U": tf.float32, "heads": 1, "patch_size": 8}
            return raw_ops.sparse_ops_patch_attention(qkv, coords, codes, **sizes, **options)[0]

        return with_gradients(attend, [qkv], qkv[:, :4])

    tf.nest.map_structure(assert_equal, results(codes), results(np.argsort(codes), is_sorted=True))


@only_on_the_cpu
@pytest.mark.parametrize("order", [[0, 0], [0, 2], [-1, 0]])
def test_an_order_must_have_each_row_once(order):
    grid, _ = tso.from_coords([[0, 0], [0, 1]], np.ones((2, 3), np.float32))
    with pytest.raises(BAD_INPUT, match="each of the 2 rows once"):
        patch_attention(grid, np.array(order), 1, 4)


@pytest.mark.parametrize(("training", "sorts"), [(False, 2), (True, 4)])
def test_each_curve_is_sorted_once_for_all_layers_and_gradients(training, sorts):
    layers = [tso.layers.PatchAttention(1, 4, curve=c, shuffle=True) for c in CURVES[:2] * 3]

    def step(grid):
        x = grid
        for layer in layers:
            x = layer(x, training=training)
        return tf.gradients(x["features"], grid["features"])

    graph = tf.function(step).get_concrete_function(grid_signature(2, 2, tf.float32)).graph
    assert count_ops(graph, "SparseOps>CurveOrder") == sorts
    attending = [op for op in graph.get_operations() if "PatchAttention" in op.type]
    assert [op.get_attr("is_sorted") for op in attending] == [True] * 12


@pytest.mark.parametrize("index", [-1, 4, 1.5, np.array(1.5), np.array([1]), np.array(4)])
def test_a_bad_curve_index_is_refused(index):
    grid, _ = tso.from_coords([[0, 0]], [[1.0]])
    with pytest.raises(BAD_INPUT, match="curve_index"):
        tso.layers.PatchAttention(1, 4)(grid, curve_index=index)


ONE_LONG_PATCH = """
import numpy as np, tensorflow as tf, tf_sparse_ops as tso
from tests.helpers import cap_memory, with_gradients
grid, _ = tso.from_coords(np.c_[np.zeros(30_000, int), :30_000], np.ones((30_000, 2), np.float32))
layer = tso.layers.PatchAttention(1, 30_000)
layer(tso.prune(grid, grid["coords"][:, 1] < 5))
cap_memory(2**30)
with_gradients(lambda x: layer({**grid, "features": x}), [grid["features"]], np.ones)
print("fits")
"""


@only_on_the_cpu
def test_scores_that_would_take_gigabytes_are_not_stored():
    assert run_forked("-c", ONE_LONG_PATCH) == "fits\n"
