"""The receptive field is enough, and hardly more. Tiles change no bit."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_close, assert_equal
from tests.layers.every_layer import BOUNDED, MODELS, disturbed, make_model
from tests.survey.random_models import random_cloud, random_model
from tf_sparse_ops._deploy.tiles import plan

L = tso.layers


def untiled(model, *arrays):
    inputs = [array[None] for array in arrays]
    return model(inputs if len(inputs) > 1 else inputs[0]).numpy()[0]


def on_points(body, ndim=3, before=lambda points: points, size=0.5):
    points = keras.Input((None, ndim), dtype="float64")
    grid, site = L.Voxelize(size, offsets=True)(before(points))
    return keras.Model(points, L.ToPoints()(body(grid), site))


@pytest.mark.parametrize("seed", range(28))
def test_tiles_change_no_bit(seed):
    ndim = 1 + seed // 7 % 3
    origin = [-20.0, 5_400_000.0][seed % 2] * np.ones(ndim)
    extent = np.array([[900], [60, 20], [40, 7, 6]][ndim - 1])
    model = random_model(seed, ndim, origin, extent)
    cloud = random_cloud(seed, ndim, origin, extent)
    size = np.random.default_rng(seed).uniform(0.1, 0.3, ndim) * extent * [1, 2, 2][:ndim]
    expected = untiled(model, *cloud)
    assert len(np.unique(expected)) > 100
    assert tso.predict_tiled(model, *cloud, tile_size=size).tobytes() == expected.tobytes()


@pytest.mark.parametrize("seed", range(14))
def test_no_point_reaches_beyond_the_receptive_field(seed):
    """Each sample lacks the points past another cut. Those far enough from it must not notice."""
    origin, extent = np.zeros(1), np.array([80])
    model = random_model(seed, 1, origin, extent)
    [reach] = tso.receptive_field(model)
    points, features = random_cloud(seed, 1, origin, extent, 1000)
    cuts = np.linspace(35, 45, 60)[:, None, None]
    sides = np.resize([1, -1], cuts.shape)
    beyond = (points - cuts) * sides
    scores = model([np.where(beyond > 0, np.nan, points), np.tile(features, (60, 1, 1))])
    is_changed = np.any(scores != untiled(model, points, features), -1)
    assert 0 < -beyond[is_changed].min() <= reach


@pytest.mark.parametrize(
    ("body", "voxels"),
    [
        (lambda x: x, 1),
        (lambda x: L.SubmanifoldConv(2, (1, 3, 5), dilation_rate=2)(x), [1, 3, 5]),
        (lambda x: L.Unpool(4)(L.MaxPool(4)(x), x), 4),
        (lambda x: tso.models.UNet([2, 2, 2], blocks=2)(x), 4 + 2 * 4 + 4 * 2 + 4),
        (lambda x: L.FromDense()(L.ToDense(9)(x)), 1),
        (lambda x: L.Append()([x, L.SubmanifoldConv(4, 3)(x)]), 2),
    ],
)
def test_receptive_fields_by_hand(body, voxels):
    assert_equal(tso.receptive_field(on_points(body)), 0.5 * np.broadcast_to(voxels, 3))


def test_a_model_on_a_grid_counts_voxels():
    unet = tso.models.UNet([2, 2], blocks=1)
    with pytest.raises(ValueError, match="Call it once"):
        tso.receptive_field(unet)
    grid = L.GridInput(1, 2)
    for model in (keras.Model(grid, unet(grid)), unet):
        assert tso.receptive_field(model).tolist() == [5, 5]


def test_positions_may_be_shifted_scaled_and_seen_from_above(rng):
    model = on_points(L.SubmanifoldConv(2, 3), before=lambda p: ((p - 7.0) / 4.0)[..., :2])
    assert tso.receptive_field(model).tolist() == [4, 4, np.inf]
    points = rng.uniform(0, 40, (2000, 3))
    assert_equal(tso.predict_tiled(model, points, tile_size=9), untiled(model, points))


TILED = [*MODELS, "minkunet", "spvcnn", "segmenter"]
# These look at whole samples or at dense maps, so they have no receptive field.
NOT_LOCAL = [
    "boxes",
    "rotated boxes",
    "pooling",
    "dense and back",
    "other networks",
    "padded",
    "attention",
    "neighbors",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in TILED if name not in NOT_LOCAL])
def test_the_models_of_every_layer(name, rng):
    model = disturbed(name)
    is_bounded = name in (*BOUNDED, "from coords", "minkunet")
    points = rng.uniform(0, [6, 6, 6] if is_bounded else [200, 3, 2], (3000, 3))
    points = points.astype(np.int32) if name == "from coords" else points
    features = rng.standard_normal((3000, 4), np.float32)
    assert np.isfinite(tso.receptive_field(model)[:2]).all()
    scores = tso.predict_tiled(model, points, features, tile_size=4 if is_bounded else 50)
    has_only_our_ops = name in ("spvcnn", "segmenter")
    (assert_equal if has_only_our_ops else assert_close)(scores, untiled(model, points, features))


def test_stock_layers_on_single_points(rng):
    points, features = keras.Input((None, 3), dtype="float64"), keras.Input((None, 2))
    own = keras.layers.BatchNormalization()(
        keras.layers.Dense(4)(L.MaskPadding()(points, features))
    )
    scores = L.ToPoints()(*L.Voxelize(1.0)(points, keras.layers.Dropout(0.5)(own)))
    scores = keras.layers.LayerNormalization()(keras.layers.Concatenate()([scores, features]))
    scores = keras.layers.Dense(3, "softmax")(keras.activations.gelu(scores))
    model = keras.Model({"points": points, "features": features}, scores)
    assert tso.receptive_field(model).tolist() == [1, 1, 1]
    cloud = {"points": rng.uniform(0, 5, (500, 3)), "features": rng.random((500, 2))}
    expected = model({name: values[None] for name, values in cloud.items()})[0]
    assert_close(tso.predict_tiled(model, *cloud.values(), tile_size=2), expected)


def with_every_other_point():
    points = keras.Input((None, 3))
    is_even = keras.layers.Lambda(lambda p: (tf.range(tf.shape(p)[1]) % 2 == 0)[None], (None,))
    return keras.Model(points, L.ToPoints()(*L.Voxelize(0.5)(points, mask=is_even(points))))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: on_points(lambda x: L.Broadcast()(L.GlobalPool()(x), x)), "GlobalPool"),
        (lambda: on_points(L.GroupNormalization(2)), "group_normalization.*whole sample"),
        (lambda: on_points(L.PatchAttention(2, 8)), "patch_attention.*whole sample"),
        (lambda: on_points(lambda x: x, before=lambda p: p - keras.ops.mean(p, 1)), "Mean"),
        (lambda: on_points(lambda x: x, before=lambda p: p - p[:, :1]), "only some rows"),
        (lambda: on_points(lambda x: x, before=lambda p: p * p), "not just the points"),
        (lambda: on_points(L.Pointwise(keras.layers.Softmax(axis=0))), "whole sample"),
        (
            lambda: on_points(
                L.Pointwise(
                    keras.layers.Lambda(
                        lambda x: x / keras.ops.cast(keras.ops.shape(x)[0], x.dtype), (4,)
                    )
                )
            ),
            "number of points",
        ),
        (lambda: on_points(lambda x: x, before=lambda p: p + np.zeros((1, 9, 3))), "fixes its"),
        (with_every_other_point, "number of points"),
        (lambda: make_model("dense and back"), "not known to keep"),
    ],
)
def test_a_model_that_sees_everything_needs_a_halo(make, cause):
    with pytest.raises(ValueError, match=f"{cause}.*explicit `halo`"):
        tso.receptive_field(make())


def test_an_explicit_halo(rng):
    model, points = on_points(L.GroupNormalization(2)), rng.uniform(0, 9, (300, 3))
    with pytest.raises(ValueError, match="explicit `halo`"):
        tso.predict_tiled(model, points)
    whole = untiled(model, points)
    assert_close(tso.predict_tiled(model, points, tile_size=5, halo=9), whole)
    assert np.abs(tso.predict_tiled(model, points, tile_size=5, halo=0) - whole).max() > 1e-3


def test_lists_empty_clouds_and_progress(capsys):
    model = on_points(L.SubmanifoldConv(2, 3))
    assert tso.predict_tiled(model, []).shape == (0, 2)
    assert not tso.predict_tiled(model, [[np.nan] * 3], verbose=False).any()
    assert not capsys.readouterr().out
    points = [[1, 2, 3]] * 4 + [[900, 2, 3]]
    assert_equal(tso.predict_tiled(model, points, tile_size=1e-3), untiled(model, np.array(points)))
    assert "5/5" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tile_size": 0}, "`tile_size` must be above 0"),
        ({"halo": [1, 2]}, "`halo` must be at least 0, one number or 3"),
        ({"halo": np.nan}, "`halo` must be"),
        ({"features": np.ones((4, 1))}, r"must take \[points, features\]"),
        ({"points": np.ones((1, 4, 3))}, r"`points` must be \[P, D\]"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        tso.predict_tiled(on_points(lambda x: x), **{"points": np.ones((4, 3)), **arguments})


def test_tiles_follow_the_density_and_hold_each_point_once(rng):
    points = np.r_[rng.uniform(0, 1000, (20_000, 2)), rng.normal(300, 10, (20_000, 2))]
    halo = np.full(2, 2.0)
    tiles = list(plan.plan_tiles(points, halo, plan.cut_to_count(3000, halo)))
    assert max(len(tile.rows) for tile in tiles) <= 3000
    assert sum(len(tile.rows) for tile in tiles) < 1.8 * len(points)
    assert_equal(sum(tile.core.holds(points).astype(int) for tile in tiles), np.ones(40_000, int))
    with pytest.warns(UserWarning, match="cannot be made smaller"):
        assert len(list(plan.plan_tiles(points * 0, halo, plan.cut_to_count(3000, halo)))) == 1
