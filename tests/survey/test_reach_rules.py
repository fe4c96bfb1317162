"""A graph is either refused, or gives in tiles what it gives on the whole cloud."""

from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal

K, L = keras.layers, tso.layers
WEIGHTS = np.random.default_rng(0).standard_normal((4, 4), np.float32)
SIZE = 0.5


class Graph(keras.Model):
    """`function` takes points `[1, P, 2]` and features `[1, P, 4]`."""

    def __init__(self, function, *parts):
        super().__init__(autocast=False)
        self.function, self.parts = function, list(parts)
        self.built = True

    def call(self, inputs):
        return self.function(*inputs, *self.parts)


def cloud(count=150):
    rng = np.random.default_rng(0)
    return rng.uniform(0, [8, 1.5], (count, 2)), rng.standard_normal((count, 4), np.float32)


def check_tiles(model, points, features):
    whole = model([tf.constant(points[None]), tf.constant(features[None])])[0]
    assert_close(tso.predict_tiled(model, points, features, tile_size=2, verbose=False), whole)


def smoothed(points, features):
    grid, site = tso.voxelize(points, features, SIZE)
    return tso.to_points(tso.avg_pool(grid, 3, strides=1, padding="same", target=grid), site)


def with_grid(function):
    """`function` takes a grid and `site`."""
    return lambda p, f: function(*tso.voxelize(p, f, SIZE))


def with_features(function):
    return with_grid(lambda g, site: tso.to_points({**g, "features": function(g)}, site))


def floats(values):
    return tf.cast(values, tf.float32)


def count(values):
    return tf.shape(values)[1]


def swapped_sum(p, f):
    """The two grids have equally many sites, in different orders."""
    (grid, site), (swapped, _) = (tso.voxelize(own, f, SIZE) for own in (p, p[..., ::-1]))
    return tso.to_points({**grid, "features": grid["features"] + swapped["features"]}, site)


def anothers_site(p, f):
    return tso.to_points(tso.voxelize(p[..., ::-1], f, SIZE)[0], tso.voxelize(p, f, SIZE)[1])


def stretched_map(p, f):
    grid, _ = tso.voxelize(p, f, SIZE)
    edge = tso.to_dense(tso.prune(grid, grid["coords"][:, 1] == 0), extent=(1, 3))
    return tso.interpolate(tso.from_dense(tso.to_dense(grid, extent=(16, 3)) + edge), p, SIZE)


def through_a_variable(p, f, layer):
    layer.bias.assign(tf.reduce_sum(f, [0, 1]))
    return layer(f)


def built(layer):
    layer.build((None, None, 4))
    return layer


ROW_NUMBERS, A_COUNT, EVERY_OTHER = "row numbers", "number of points", "every other"
OTHER_ROWS, A_SAMPLE = "other points or sites|same points or sites", "whole sample"
REFUSED = {
    "pairs by einsum": (
        lambda p, f: tf.einsum("bpqc,cd->bpd", f[:, :, None] - f[:, None], WEIGHTS),
        EVERY_OTHER,
    ),
    "a transposed copy": (
        lambda p, f: f[..., :1] * tf.transpose(f[..., :1], [0, 2, 1]),
        EVERY_OTHER,
    ),
    "scores of pairs": (lambda p, f: tf.matmul(f, f, transpose_b=True) @ f, EVERY_OTHER),
    "a covariance": (lambda p, f: f @ tf.matmul(f, f, transpose_a=True), A_SAMPLE),
    "a sum by einsum": (lambda p, f: f + tf.einsum("bpc->bc", f), A_SAMPLE),
    "a running sum": (lambda p, f: tf.cumsum(f, 1), A_SAMPLE),
    "the rows reversed": (lambda p, f: f[:, ::-1], "reorders"),
    "the rows sorted": (lambda p, f: tf.sort(f, 1), A_COUNT),
    "a reshape for a transpose": (
        lambda p, f: tf.transpose(tf.reshape(f, [1, 4, -1]), [0, 2, 1]),
        "mixes the values",
    ),
    "channels folded into rows": (
        lambda p, f: tf.reshape(tf.transpose(f, [0, 2, 1]), tf.shape(f)),
        "mixes the values",
    ),
    "stacked copies reshaped": (
        lambda p, f: tf.reshape(tf.stack([f, -f]), [1, -1, 8]),
        "mixes the values",
    ),
    "rows cut, shifted by a transpose and joined": (
        lambda p, f: tf.reshape(tf.transpose(tf.reshape(f, [-1, 2])), [1, -1, 4]),
        "mixes the values",
    ),
    "rows joined in pairs": (
        lambda p, f: tf.reshape(tf.nn.softmax(tf.reshape(f, [-1, 8])), [1, -1, 4]),
        "mixes the values",
    ),
    "a window over rows": (
        lambda p, f: tf.nn.conv1d(f, np.stack([WEIGHTS] * 3), 1, "SAME"),
        "follow each other",
    ),
    "the count": (lambda p, f: f / floats(count(f)), A_COUNT),
    "the count as a filler": (lambda p, f: tf.fill(tf.shape(f), floats(count(f))), A_COUNT),
    "the count as padding": (
        lambda p, f: tf.pad(f, [[0, 0], [0, 0], [0, 1]], constant_values=floats(count(f))),
        A_COUNT,
    ),
    "the count as a class's value": (
        lambda p, f: tf.one_hot(tf.argmax(f, -1), 4, floats(count(f)), 0.0),
        A_COUNT,
    ),
    "the count as a voxel size": (
        lambda p, f: smoothed(p * tf.cast(count(p), p.dtype), f),
        A_COUNT,
    ),
    "the count as a threshold": (
        with_grid(
            lambda g, site: tso.interpolate(
                tso.from_dense(tso.to_dense(g, extent=16), threshold=floats(count(site))),
                tf.zeros_like(site, tf.float64)[..., None] + [0, 0],
                SIZE,
            )
        ),
        A_COUNT,
    ),
    "each point's index": (lambda p, f: f + floats(tf.range(count(f)))[:, None], A_COUNT),
    "noise": (lambda p, f: f + tf.random.normal([4]), "random"),
    "site - 1": (with_grid(lambda g, site: tso.to_points(g, site - 1)), ROW_NUMBERS),
    "site + 1": (with_grid(lambda g, site: tf.gather(g["features"], site + 1)), ROW_NUMBERS),
    "site clipped": (with_grid(lambda g, site: tso.to_points(g, tf.maximum(site, 0))), ROW_NUMBERS),
    "site as a value": (with_grid(lambda g, site: floats(site)[..., None]), ROW_NUMBERS),
    "site as the output": (with_grid(lambda g, site: site[..., None]), ROW_NUMBERS),
    "site compared": (with_grid(lambda g, site: floats(site > 0)[..., None]), ROW_NUMBERS),
    "site compared from the left": (
        with_grid(lambda g, site: floats(tf.greater_equal(np.int64(0), site))[..., None]),
        ROW_NUMBERS,
    ),
    "site embedded": (with_grid(lambda g, site: tf.gather(np.eye(99), site)), ROW_NUMBERS),
    "site one-hot": (with_grid(lambda g, site: tf.one_hot(site, 9)), ROW_NUMBERS),
    "match as a value": (with_features(lambda g: floats(tso.match(g, g))[:, None]), ROW_NUMBERS),
    "where as a value": (
        lambda p, f: floats(tf.where(f[..., 0] < 99)[:, 1])[None, :, None],
        ROW_NUMBERS,
    ),
    "site into the points": (
        lambda p, f: tf.gather(f[0], tso.voxelize(p, f, SIZE)[1]),
        OTHER_ROWS,
    ),
    "another grid's site": (anothers_site, OTHER_ROWS),
    "another grid's features": (swapped_sum, OTHER_ROWS),
    "site on a map that gained sites": (
        with_grid(lambda g, s: tso.to_points(tso.from_dense(tso.to_dense(g, extent=16) + 1), s)),
        OTHER_ROWS,
    ),
    "rows chosen by position": (
        lambda p, f: tf.gather(f[0], tf.cast(p[..., 0], tf.int32)),
        "none of our ops made",
    ),
    "sites for points": (with_grid(lambda g, site: g["features"][None]), "not the points"),
    "a sample for each point": (
        lambda p, f: tf.transpose(
            smoothed(*(tf.transpose(x, [1, 0, 2]) for x in (p, f))), [1, 0, 2]
        ),
        "each point for a sample",
    ),
    "copies that are shifted apart": (
        lambda p, f: smoothed(p + np.array([[[0]], [[3.0]]]), tf.concat([f, f], 0))[:1],
        "not just the points",
    ),
    "a stretched map": (stretched_map, "broadcasts a dense map"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_local_is_refused(name):
    function, cause = REFUSED[name]
    with pytest.raises(ValueError, match=f"({cause}).*explicit `halo`"):
        tso.predict_tiled(Graph(function), *cloud())


def test_a_variable_cannot_carry_values_past_the_rules():
    with pytest.raises(ValueError, match="leave its variable unchanged"):
        tso.predict_tiled(Graph(through_a_variable, built(K.Dense(4))), *cloud())


def test_site_on_a_pruned_grid_fails_in_tiles_as_it_does_on_the_whole_cloud():
    model = Graph(with_grid(lambda g, s: tso.to_points(tso.prune(g, g["coords"][:, 1] != 2), s)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="site"):
        model([array[None] for array in cloud()])
    with pytest.raises(tf.errors.InvalidArgumentError, match="site"):
        tso.predict_tiled(model, *cloud(), tile_size=2)


def two_reductions(p, f):
    (means, site), (largest, _) = (tso.voxelize(p, f, SIZE, reduce=r) for r in ("mean", "max"))
    both = tso.add([means, largest])
    return tso.to_points({**both, "features": both["features"] * largest["features"]}, site)


def kept_and_put_back(p, f):
    kept = tf.where(f[..., 0] > 0)
    return tf.scatter_nd(kept, tf.gather_nd(smoothed(p, f), kept), tf.shape(f, tf.int64))


def through_a_map(p, f):
    dense = tso.to_dense(tso.voxelize(p, f, SIZE)[0], extent=(16, 3))
    return tso.interpolate(tso.from_dense(keras.activations.silu(dense) * dense), p, SIZE)


ACCEPTED = {
    "a vector added to the points": lambda p, f: smoothed(keras.ops.add(p, np.array([3.1, 7])), f),
    "whether a point has a site": with_grid(
        lambda g, site: floats(tf.stack([site >= 0, site < 0, site == -1, site > -1], -1))
    ),
    "positions as values": with_features(lambda g: floats(g["coords"])),
    "the number of channels": lambda p, f: f / floats(tf.shape(f)[-1]),
    "the best class": lambda p, f: keras.ops.one_hot(keras.ops.argmax(f, -1), 4),
    "tensordot": lambda p, f: tf.tensordot(f, WEIGHTS, 1),
    "a product within each point": lambda p, f: tf.einsum("bpc,bpd->bpc", f, smoothed(p, f)),
    "ones for each point": lambda p, f: smoothed(p, tf.ones([1, count(p), 2])),
    "two grids of the same points": two_reductions,
    "some points, put back": kept_and_put_back,
    "a dense map": through_a_map,
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_is_local_is_tiled(name):
    check_tiles(Graph(ACCEPTED[name]), *cloud())


def test_every_activation_of_keras():
    names = set(dir(keras.activations)) - {"get", "serialize", "deserialize", "threshold"}
    functions = [keras.activations.get(name) for name in sorted(names) if name[0] != "_"]
    functions.append(lambda x: keras.activations.threshold(x, 0.2, -1.0))
    assert keras.activations.silu in functions
    model = Graph(lambda p, f: tf.concat([function(smoothed(p, f)) for function in functions], -1))
    check_tiles(model, *cloud())


@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize(
    "make",
    [
        lambda: K.Dense(3, "silu"),
        lambda: K.Conv1D(3, 1),
        lambda: K.SeparableConv1D(3, 1),
        lambda: K.TimeDistributed(K.Dense(3, "relu")),
        lambda: K.TimeDistributed(keras.Sequential([K.Dense(3), K.BatchNormalization()])),
        lambda: K.EinsumDense("bpc,cd->bpd", (None, 3)),
        lambda: K.PReLU(shared_axes=[1]),
        lambda: K.Softmax(),
        lambda: keras.Sequential([K.Reshape((-1, 2, 2)), K.Permute((1, 3, 2)), K.Reshape((-1, 4))]),
    ],
)
def test_stock_layers_before_and_after_a_grid(make):
    points, features = keras.Input((None, 2), dtype="float64"), keras.Input((None, 4))
    grid, site = L.Voxelize(SIZE)(points + np.array([0.2, 5]), make()(features))
    scores = L.ToPoints()(L.SubmanifoldConv(4, 3, activation="silu")(grid), site)
    model = keras.Model([points, features], K.Add()([make()(scores), make()(features)]))
    assert tso.receptive_field(model).tolist() == [1, 1]
    check_tiles(model, *cloud(40))


def test_the_halo_covers_positions_that_float32_rounds():
    """At this northing, float32 moves a point by up to a quarter, which is five voxels."""

    def function(p, f):
        cells = tf.floor((p + np.float32([5_400_000, 0])) * [20, 0.1])
        return tso.to_points(*tso.from_coords(tf.cast(cells, tf.int64), f))

    points, features = cloud()
    check_tiles(Graph(function), np.float32(points), features)


def test_a_view_from_above_sees_points_that_have_no_height():
    points, features = cloud()
    points[::3, 1], points[1::9, 1], points[::7, 0] = np.nan, np.inf, np.nan
    check_tiles(Graph(lambda p, f: smoothed(p[..., :1], f)), points, features)


# Each maps [1, P, 4] to the same shape. On `axis=2` it treats each point alone.
STEPS = [
    lambda x, axis: tf.cumsum(x, axis),
    lambda x, axis: tf.nn.softmax(x, axis),
    lambda x, axis: tf.reverse(x, [axis]),
    lambda x, axis: tf.sort(x, axis),
    lambda x, axis: x - tf.reduce_mean(x, axis, keepdims=True),
    lambda x, axis: x * tf.expand_dims(tf.reduce_max(x, axis), axis),
    lambda x, axis: x + tf.expand_dims(floats(tf.argmax(x, axis)), axis),
    lambda x, axis: x / floats(tf.shape(x)[axis]),
    lambda x, axis: x + tf.gather(x, [0], axis=axis),
    lambda x, axis: tf.reduce_sum(tf.expand_dims(x, axis) * tf.expand_dims(x, axis + 1), axis),
    lambda x, axis: tf.reduce_max(tf.reshape(tf.stack([x, -x], axis), [1, -1, 2, 4]), 2),
    lambda x, axis: tf.reshape(tf.cumsum(tf.reshape(x, [1, -1, 2]), axis), tf.shape(x)),
    lambda x, axis: tf.einsum(["bpc,bqc->bpc", "bpc,bpd->bpc"][axis - 1], x, x),
    lambda x, axis: x + tf.broadcast_to(x[(slice(None),) * axis + (slice(1),)], tf.shape(x)),
]


def transposed_and_back(x, order):
    return tf.transpose(tf.tanh(tf.transpose(x, order)), np.argsort(order))


@pytest.mark.parametrize("seed", range(len(STEPS)))
def test_random_stock_ops_are_refused_exactly_if_they_mix_points(seed):
    rng = np.random.default_rng(seed)
    steps = [STEPS[index] for index in (seed, *rng.integers(len(STEPS), size=2))]
    orders = [rng.permutation(3) for _ in steps]

    def model(axes):
        def function(p, f):
            for step, axis, order in zip(steps, axes, orders, strict=True):
                f = smoothed(p, step(transposed_and_back(f, order), axis))
            return f

        return Graph(function)

    check_tiles(model([2, 2, 2]), *cloud())
    with pytest.raises(ValueError, match="explicit `halo`"):
        tso.predict_tiled(model([1, 2, 2]), *cloud())


def test_time_distributed_is_left_as_it_was():
    layer = K.TimeDistributed(K.Dense(2))
    points = keras.Input((None, 2))
    assert_equal(tso.receptive_field(keras.Model(points, layer(points))), [0.0, 0.0])
    # Outside our own traces, Keras's code runs, which calls the inner layer once for each step.
    with mock.patch.object(layer.layer, "call", wraps=layer.layer.call) as inner_call:
        layer(np.zeros((1, 3, 2), np.float32))
    assert inner_call.call_count == 3
