"""Scores a large cloud tile by tile."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.tiles.plan import Cutter, cut_to_count, cut_to_size, plan_tiles
from tf_sparse_ops._deploy.tiles.traced_model import TracedModel, call_model, declared_inputs

_TILE_BYTES = 1 << 30
_BYTES_OF_TABLES = 300  # For each point: its position, its keys, and its share of every table.
_LIVE_TENSORS = 2  # As wide as the widest. That one is usually on a coarse level, with few rows.


def predict_tiled(
    model: keras.Model,
    points: Any,
    features: Any = None,
    *,
    tile_size: Any = None,
    halo: Any = None,
    verbose: bool = True,
) -> np.ndarray:
    """Gives what `model([points[None], features[None]])[0]` would, in bounded memory.

    Each tile is scored together with a halo of the points around it. Positions reach the model as
    they are, so all tiles have the same voxels. On a CPU, a model that is made of our ops then
    matches the untiled call bit for bit. Stock layers such as `Dense` may round differently.

    Args:
        model: A model from `points [B, P, D]`, or `[points, features]`, to scores `[B, P, C]`.
        points: `[P, D]`. They need not be finite.
        features: `[P, channels]`, if the model takes them.
        tile_size: A tile's side without its halo: a number, or one for each axis. By default, the
            size follows the density of the points, so that a tile takes about 1 GB.
        halo: A number, or one for each axis. The default is `receptive_field(model)`, which makes
            the scores exact. A model with no receptive field needs this argument. Each tile is then
            scored as if it and its halo were the whole cloud.
        verbose: Shows a progress bar.

    Returns:
        `[P, C]`, in the points' order.

    >>> inputs = keras.Input((None, 3), dtype="float64")
    >>> grid, site = tso.layers.Voxelize(0.5)(inputs)
    >>> model = keras.Model(inputs, tso.layers.ToPoints()(tso.models.UNet([4, 8])(grid), site))
    >>> points = np.random.rand(1000, 3) * [30, 30, 1]
    >>> scores = tso.predict_tiled(model, points, tile_size=10, verbose=False)
    >>> np.array_equal(scores, model(points[None])[0])
    True
    """
    arrays = _checked_arrays(model, points, features)
    points, ndim = arrays[0], arrays[0].shape[1]
    size = None if tile_size is None else _lengths(tile_size, "tile_size", ndim, allow_zero=False)
    scorer = TileScorer(model, arrays)
    if halo is None:
        margin = with_rounding(scorer.traced.reach(points))
    else:
        margin = _lengths(halo, "halo", ndim, allow_zero=True)
    if size is None:
        point_bytes = _BYTES_OF_TABLES + _LIVE_TENSORS * scorer.traced.widest_row()
        cutter = cut_to_count(_TILE_BYTES / point_bytes, margin)
    else:
        cutter = cut_to_size(size, margin)

    scores = None
    progress = keras.utils.Progbar(len(points), verbose=int(verbose), unit_name="point")
    for rows, is_own in _groups(points, margin, cutter):
        found = scorer([array[rows] for array in arrays])
        if scores is None:
            scores = np.empty((len(points), *found.shape[1:]), found.dtype)
        scores[rows[is_own]] = found[is_own]
        progress.add(int(is_own.sum()))
    return scorer(arrays) if scores is None else scores


def _groups(
    points: np.ndarray, halo: np.ndarray, cutter: Cutter
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows that are scored together, and which of them keep those scores.

    No group is empty, since some stock ops give a wrong shape for no points.
    """
    # A view from above still sees a point that has no height.
    has_place = (np.isfinite(points) | np.isinf(halo)).all(1)
    placed, padding = np.flatnonzero(has_place), np.flatnonzero(~has_place)
    if len(padding):
        yield padding, np.ones(len(padding), bool)
    for tile in plan_tiles(points[placed] if len(padding) else points, halo, cutter):
        rows = placed[tile.rows]
        yield rows, tile.core.holds(points[rows])


def with_rounding(reach: np.ndarray) -> np.ndarray:
    """A halo that also covers positions that are rounded by up to 1% of a voxel."""
    return reach * 1.02


class TileScorer:
    """Runs a model on arrays without a batch axis. It traces once for all sizes of tile."""

    def __init__(self, model: keras.Model, like: Sequence[np.ndarray]) -> None:
        self._model = model
        self._specs = [tf.TensorSpec([1, None, *array.shape[1:]], array.dtype) for array in like]
        if not model.built:
            raise ValueError("The model has no weights yet. Build it, and train or load it, first.")
        self._function = tf.function(functools.partial(call_model, model), autograph=True)
        self._function = self._function.get_concrete_function(*self._specs)
        output = self._function.structured_outputs
        if not isinstance(output, tf.Tensor) or not output.shape[:2].is_compatible_with([1, None]):
            raise ValueError(
                f"The model must return scores [batch, points, C], but gives {output}."
            )

    @functools.cached_property
    def traced(self) -> TracedModel:
        return TracedModel(self._model, self._specs)

    def __call__(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        scores = np.asarray(self._function(*[tf.constant(array[None]) for array in arrays]))
        if scores.shape[:2] != (1, len(arrays[0])):
            raise ValueError(
                f"The model must return a row for each point, but gives shape {scores.shape} for "
                f"{len(arrays[0])} points."
            )
        return scores[0]


def _checked_arrays(model: keras.Model, points: Any, features: Any) -> list[np.ndarray]:
    """The model's inputs in its dtypes, since tiles are cut from the points as it sees them."""
    arrays = [np.asarray(array) for array in (points, features) if array is not None]
    specs = declared_inputs(model)
    if specs is not None:
        if len(specs) != len(arrays) or specs[0].shape.rank != 3:
            raise ValueError(
                f"The model must take {'points' if features is None else '[points, features]'} "
                f"with a batch axis, as they were given. Its inputs are {model.inputs}."
            )
        if arrays[0].shape == (0,):  # An empty list has no columns.
            arrays = [np.zeros((0, *spec.shape[2:])) for spec in specs]
        if specs[0].dtype.is_integer and np.any(arrays[0] % 1 != 0):
            raise ValueError("The model takes integer positions, but `points` has others.")
        pairs = zip(arrays, specs, strict=True)
        arrays = [array.astype(spec.dtype.as_numpy_dtype, copy=False) for array, spec in pairs]
    shapes = [array.shape for array in arrays]
    if len(shapes[0]) != 2 or shapes[-1][:1] != shapes[0][:1]:
        raise ValueError(
            f"`points` must be [P, D] and `features` [P, channels], but the shapes are {shapes}."
        )
    return arrays


def _lengths(value: Any, name: str, ndim: int, *, allow_zero: bool) -> np.ndarray:
    lengths = np.asarray(value, np.float64)
    if lengths.shape not in ((), (ndim,)) or not np.all(
        lengths >= 0 if allow_zero else lengths > 0
    ):
        raise ValueError(
            f"`{name}` must be {'at least' if allow_zero else 'above'} 0, one number or {ndim}, "
            f"but is {value!r}."
        )
    return np.broadcast_to(lengths, ndim)
