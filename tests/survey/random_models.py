"""Seeded models of our layers, and clouds, with every kind of geometry."""

import keras
import numpy as np

import tf_sparse_ops as tso

L = tso.layers
WIDTH = 3


def _window(rng, ndim):
    size = tuple(rng.integers(1, 5, ndim).tolist())
    paddings = ["same", "valid", [tuple(pair) for pair in rng.integers(0, 3, (ndim, 2)).tolist()]]
    return size, {
        "padding": paddings[rng.integers(3)],
        "dilation_rate": tuple(rng.choice([1, 1, 2], ndim).tolist()),
    }


def _submanifold(x, rng, ndim):
    size, window = _window(rng, ndim)
    return L.SubmanifoldConv(WIDTH, size, **window)(x)


def _down_and_up(x, rng, ndim):
    size, window = _window(rng, ndim)
    window["strides"] = tuple(rng.integers(1, 4, ndim).tolist())
    pooling = [None, L.MaxPool, L.AvgPool][rng.integers(3)]
    if pooling is None:
        coarse = L.SubmanifoldConv(WIDTH, 3)(L.SparseConv(WIDTH, size, **window)(x))
        return L.SparseConvTranspose(WIDTH, size, **window)(coarse, target=x)
    return L.Unpool(size, **window)(L.SubmanifoldConv(WIDTH, 3)(pooling(size, **window)(x)), x)


def _coarsened(x, rng, ndim):
    coarse = L.SparseConv(WIDTH, 3, 2, 1)(x, target=L.Coarsen(2)(x))
    return L.SparseConv(WIDTH, 1)(L.SparseConvTranspose(WIDTH, 3, 2, "same")(coarse), target=x)


def _grown_and_pruned(x, rng, ndim):
    grown = L.SparseConv(WIDTH, 2, padding="same")(x)
    kept = L.Prune()(grown, L.SubmanifoldConv(1, 3)(grown)["features"] > 0)
    both = L.AvgPool(3, 1, "same")(L.Add()([x, kept]))
    return {**x, "features": L.ToPoints()(both, L.Match()(x, both))}


def _residual(x, rng, ndim):
    y = L.BatchNormalization(activation="relu")(L.PermutohedralConv(WIDTH)(x))
    return L.Linear(WIDTH)(L.Concat()([L.Add()([x, y]), x]))


def _randomized(x, rng, ndim):
    coarse, starts = L.RandomizedStrideConv(WIDTH, 2, 2, "same", return_starts=True)(x)
    return L.SparseConvTranspose(WIDTH, 2, 2, "same")(coarse, target=x, starts=starts)


def _unet(x, rng, ndim):
    return tso.models.UNet([WIDTH, 5], blocks=1, residual=bool(rng.integers(2)))(x)


def _with_stock_ops(x):
    """Its sum, of a grid and some of that grid's sites, is on the grid's own sites."""
    y = L.Pointwise(keras.layers.Lambda(lambda f: keras.ops.maximum(f, f[:, ::-1]), (WIDTH,)))(x)
    return L.Add()([y, L.Prune()(x, L.SubmanifoldConv(1, 3)(y)["features"] > 0)])


STEPS = [_submanifold, _down_and_up, _coarsened, _grown_and_pruned, _residual, _randomized, _unet]


def random_model(seed, ndim, origin, extent):
    """Each seed starts with another of `STEPS`, and ends with another way back to the points."""
    rng = np.random.default_rng(seed)
    points, features = keras.Input((None, ndim), dtype="float64"), keras.Input((None, 2))
    size = rng.choice([0.25, 0.3, 0.4], ndim)
    bounds = (origin - 0.7, origin + extent - 0.4) if rng.integers(3) == 0 else None
    options = {
        "reduce": ["mean", "max", "first", "sum", "mode"][rng.integers(5)],
        "offsets": bool(rng.integers(2)),
        "max_points": [None, 2][rng.integers(2)],
    }
    grid, site = L.Voxelize(size, bounds=bounds, **options)(points, features)
    grid = L.Linear(WIDTH)(grid)
    for step in (seed % len(STEPS), rng.integers(len(STEPS))):
        grid = STEPS[step](grid, rng, ndim)
    if seed % 4 == 0:
        grid = _with_stock_ops(grid)
    if seed % 3 == 0:
        anchor = ["center", "corner"][seed % 2]
        read = L.Interpolate(size, bounds=bounds, anchor=anchor, normalize=True)(grid, points)
        grid, site = L.Voxelize(size, bounds=bounds)(points, read, target=grid)
    elif seed % 3 == 1:  # A second lattice, which is not a multiple of the first.
        grid, site = L.Voxelize(0.55)(points, L.ToPoints()(grid, site))
    model = keras.Model([points, features], L.ToPoints()(grid, site))
    model.set_weights([w + rng.uniform(0.01, 0.1, w.shape) for w in model.get_weights()])
    return model


def random_cloud(seed, ndim, origin, extent, count=3000):
    """It has points on voxels' faces, repeated ones, a crowded voxel, and some with no position."""
    rng = np.random.default_rng(seed)
    points = origin + rng.random((count, ndim)) * extent
    points[::5] = points[::5].round(1)
    points[1::50] = points[2::50]
    points[3::10] = points[4] + rng.random((count // 10, ndim)) / 100
    points[[6, 7, 8], [0, -1, 0]] = np.nan, np.inf, -np.inf
    return points, rng.standard_normal((count, 2), np.float32)
