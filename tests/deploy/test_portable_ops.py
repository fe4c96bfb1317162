"""The stock forms against the native ops, traced with every size left open."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.deploy.stock_forms import compare, portable
from tests.helpers import (
    BAD_INPUT,
    DTYPES,
    assert_close,
    count_ops,
    grid_at,
    normal,
    random_boxes,
    random_grid,
)
from tf_sparse_ops._deploy.portable.export import STOCK_FORMS
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.records.index import all_records, examples_in_one_dtype
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.running import run_example

PORTABLE = [record for record in all_records() if record.needs_portable_form]
EXAMPLES = examples_in_one_dtype(tf.float64, PORTABLE)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.__name__)
def test_each_example_with_its_gradients(example):
    inputs = make_inputs(EXAMPLES[example])
    compare(lambda x: run_example(example, x), [inputs], signature=[inputs.signature()])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_any_window(seed):
    rng = np.random.default_rng(seed)
    # The lists take turns at different rates, so that twelve seeds mix their values.
    ndim = [1, 2, 3, 2, 5, 1][seed % 6]
    dtype = DTYPES[seed % 4]
    groups = [1, 2, 4][seed % 3]
    divisor, output_padding = [("active", None), ("window", 1)][seed % 2]
    size, stride, dilation = rng.integers(1, 5 if ndim < 3 else 3, (3, ndim))
    padding = ["valid", "same", rng.integers(0, 2, (ndim, 2))][seed // 4]
    window = {"padding": padding, "dilation_rate": dilation}
    kernel = normal(rng, (*size, 4 // groups, 4))
    extra = {"groups": groups, "output_padding": output_padding}

    def function(grid):
        return [
            tso.submanifold_conv(grid, kernel, bias=[1, 2, 3, 4], **window),
            tso.conv(grid, kernel, strides=stride, **window),
            tso.conv_transpose(grid, kernel, strides=stride, **extra, **window),
            tso.conv_transpose(grid, kernel, strides=stride, target=grid, **extra, **window),
            pooled := tso.max_pool(grid, size, strides=stride, **window),
            tso.avg_pool(grid, size, strides=stride, divisor=divisor, **window),
            tso.unpool(pooled, grid, size, strides=stride, **window),
        ]

    cases = [(13, 60, True), (12, 60, True), (12, 60, False), (12, 0, True), (12, 1, False)]
    grids = [
        [random_grid(rng, [side] * ndim, count, 4, dtype, batch=3, bounded=bounded)]
        for side, count, bounded in cases
    ]
    compare(function, *grids)


@pytest.mark.slow
def test_randomized_strides(rng):
    def function(grid):
        starts = tso.random_starts(grid, 2, seed=1)
        return tso.unpool(tso.max_pool(grid, 2, starts=starts), grid, 2, starts=starts)

    compare(function, [random_grid(rng, (20, 20), 90, 2)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bounds", [None, (0, 70.4), (-1.3, 3)])
def test_cell_edges(dtype, bounds):
    edges = (np.arange(-30, 1420) * 0.05).astype(dtype)
    points = np.concatenate([edges, *(np.nextafter(edges, dtype(end)) for end in (-99, 99))])
    points = tf.constant(np.append(points, dtype([np.nan, np.inf, -0.0]))[:, None])
    compare(lambda points: tso.voxelize(points, None, 0.05, bounds=bounds), [points])


@pytest.mark.slow
@pytest.mark.parametrize("reduce", ["mean", "sum", "max", "first", "last"])
def test_batches_of_points(rng, reduce):
    def function(points, features):
        mask = features[..., 1] > -1
        grid, site = tso.voxelize(points, features, [1, 2, 1], mask=mask, reduce=reduce)
        cells = tf.cast(points, tf.int32)
        return grid, tso.to_points(grid, site), tso.from_coords(cells, features, mask=mask)

    def case(batch, count):
        # Samples lie so far apart that one box around them all has too many cells to number.
        points = rng.uniform(0, 4, (batch, count, 3)) + rng.uniform(-2e9, 2e9, (batch, 1, 3))
        return tf.constant(points), normal(rng, (batch, count, 2))

    odd = tf.constant([[[np.nan, 0], [1, 0], [-np.inf, 0]]])
    special = tf.constant([[[0.0] * 3, [0.0] * 3, [5.0] * 3]], tf.float64), odd
    compare(function, case(3, 90), case(2, 0), case(0, 5), special)
    ragged = [tf.RaggedTensor.from_tensor(part, [9, 0, 40]) for part in case(3, 40)]
    compare(lambda *parts: tso.voxelize(*parts, 1, reduce=reduce), ragged)


@pytest.mark.slow
def test_grid_operations(rng):
    def function(a, b):
        dense = tso.to_dense(a)
        return [
            dense,
            tso.from_dense(dense, threshold=0.5, offset=-1, shape=[None, 3, 3]),
            tso.from_dense(dense, offset=[-1, 4]),
            tso.from_sparse_tensor(tso.to_sparse_tensor(a)),
            tso.from_coords(b["coords"], None),
            tso.add([a, b]),
            tso.append([a, b]),
            tso.match(a, b),
            tso.prune(a, a["features"][:, 0] > 0),
            tso.coarsen(a, 2),
            [tso.global_pool(a, reduce=reduce) for reduce in ("sum", "mean", "max")],
        ]

    counts = [(30, 30), (0, 9), (9, 0), (0, 0), (1, 1)]
    compare(function, *([random_grid(rng, (5, 4), n, 2, batch=3) for n in pair] for pair in counts))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["iou", "iof", "giou", "diou", "ciou"])
def test_boxes(rng, mode):
    def function(a, b):
        return tso.bbox_overlaps(a, b, mode), tso.bbox_overlaps(a, a[:, ::-1], mode, True, 1)

    def gradients(a, b):
        with tf.GradientTape() as tape:
            tape.watch(a)
            overlaps = tso.bbox_overlaps(a, b, mode)
        return tape.gradient(overlaps, a)

    odd = tf.constant([[[5.0, 5, 5, 5], [-1, -1, -1, -1], [0, 1, 2, -1]]])
    regular = random_boxes(rng, 2, 5), random_boxes(rng, 1, 7)
    compare(function, regular, [odd, odd], [odd[:, :0], odd], [odd, odd * np.nan])
    tied = tf.constant([[[0.0, 0, 2, 2], [0, 0, 2, 3], [0, 0, 0, 0]]])
    compare(gradients, regular, [tied, tied + 0])


@pytest.mark.slow
def test_channel_counts_may_be_unknown(rng):
    grid, kernel = random_grid(rng, (5, 5), 20, 4), normal(rng, (3, 3, 2, 4))

    def function(features, kernel):
        x = tso.conv({**grid, "features": features}, kernel)
        return tso.conv_transpose(x, kernel, groups=2)["features"]

    with raw_ops.replaced_by(STOCK_FORMS):
        specs = tf.TensorSpec([None, None]), tf.TensorSpec([3, 3, None, None])
        actual = tf.function(function, specs)(grid["features"], kernel)
    assert_close(actual, function(grid["features"], kernel))


def test_layers_share_their_tables():
    def searches(convolutions):
        def function(grid):
            for _ in range(convolutions):
                coarse = tso.max_pool(tso.submanifold_conv(grid, np.ones((3, 1, 1))), 2)
                grid = tso.unpool(coarse, grid, 2)
            return grid

        return count_ops(portable(function, grid_at([[0]])).graph, "LowerBound")

    assert searches(1) == searches(3) > 0


ONE = grid_at([[0]], extent=[2])
UNSORTED = {**grid_at([[0], [1]], extent=[2]), "coords": tf.constant([[0, 1], [0, 0]], tf.int64)}


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (lambda x: tso.max_pool(x, 1), [UNSORTED], "sorted"),
        (tso.global_pool, [UNSORTED], "sorted"),
        (lambda x: tso.max_pool(x, 3), [ONE], "would be empty"),
        (tso.global_pool, [{**ONE, "features": tf.ones([2, 1])}], "a row for each site"),
        (lambda *x: tso.layers.Concat()(list(x)), [ONE, grid_at([[1]], extent=[2])], "same sites"),
        (lambda *x: tso.add(x), [ONE, grid_at([[1]])], "same `shape`"),
        (lambda *x: tso.append(x), [ONE, grid_at([[1]])], "same extents"),
        (tso.to_dense, [grid_at([[0]])], "bounded grid"),
        (tso.to_points, [ONE, tf.constant([1], tf.int64)], "`site`"),
        (lambda x: tso.voxelize(x, None, 1), [tf.constant([[1e10]], tf.float64)], "int32"),
        (lambda x: tso.conv_transpose(x, [[[1]]], strides=2), [grid_at([[2**30]])], "int32"),
        (lambda x: tso.voxelize(x, None, 1, reduce="unique"), [tf.ones([2, 1])], "duplicate"),
        (lambda *x: tso.voxelize(*x, 1), [tf.ones([2, 1]), tf.ones([3, 1])], "`features`"),
        (lambda x: tso.from_coords(x, None, shape=[1, 1]), [tf.constant([[0, 1]])], "`shape`"),
    ],
)
def test_bad_input_is_refused_too(function, arguments, message):
    with pytest.raises(BAD_INPUT, match=message):
        portable(function, *arguments)(*arguments)
