"""Scores a tile with a `Segmenter`, in less time and memory than a call of the model takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.tiles.plan import Box
from tf_sparse_ops._ops.arrays.concat import concat
from tf_sparse_ops._ops.grids.grid import new_grid
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._survey.spill import Spill
from tf_sparse_ops.models.segmenter import Segmenter

# The head's layers are the widest tensors with a row for each point. For so many they stay in the
# processor's cache.
_HEAD_POINTS = 1 << 15


class Tile(NamedTuple):
    points: tf.Tensor  # All are finite.
    features: tf.Tensor
    wanted: tf.Tensor  # The rows to score, in rising order.


def read_tile(spills: Sequence[Spill], core: Box, region: Box) -> tuple[Tile, list[np.ndarray]]:
    """Also, for each spill, the row numbers of its points in the core."""
    points, features, is_own, own_rows = [], [], [], []
    for spill in spills:
        numbers = []
        for rows, records in spill.blocks_within(region):
            # Block by block, since TensorFlow makes two copies of each array that it is given.
            points.append(tf.constant(records["points"]))
            features.append(tf.constant(records["features"]))
            is_own.append(core.holds(records["points"]))
            numbers.append(rows[is_own[-1]])
        own_rows.append(np.concatenate(numbers))
    wanted = tf.constant(np.flatnonzero(np.concatenate(is_own)))
    return Tile(concat(points, 0), concat(features, 0), wanted), own_rows


def specs_of(model: Segmenter) -> list[tf.TensorSpec]:
    """Of a tile's points and features."""
    return [tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([None, len(model.fields)])]


class Scorer:
    """Its scores have the bits of the model's own."""

    def __init__(self, model: Segmenter) -> None:
        self._model = model
        self._function = tf.function(self._scores, autograph=False).get_concrete_function(
            *specs_of(model),
            tf.TensorSpec([None], tf.int64),
        )

    def __call__(self, tile: Tile) -> np.ndarray:
        """It is one call into TensorFlow, during which other threads may run Python."""
        return np.asarray(self._function(*tile))

    def _scores(self, points: tf.Tensor, features: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
        model = self._model
        voxels, site, own = model.context_of([points[None], features[None]], training=False)
        site, own = site[0], own[0]

        def score_part(part: tf.Tensor, scores: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            rows = wanted[part * _HEAD_POINTS : (part + 1) * _HEAD_POINTS]
            inputs = model.head_inputs(voxels, tf.gather(site, rows), tf.gather(own, rows))
            with on_host():
                shape = tf.constant([1, -1])
            grid = new_grid(inputs, tf.stack([tf.zeros_like(rows), rows], 1), shape)
            return part + 1, scores.write(part, model.head(grid, training=False)["features"])

        parts = tf.size(wanted) // _HEAD_POINTS + 1
        scores = tf.TensorArray(
            model.compute_dtype, parts, infer_shape=False, element_shape=[None, len(model.classes)]
        )
        _, scores = tf.while_loop(
            lambda part, _: part < parts, score_part, [0, scores], parallel_iterations=1
        )
        return scores.concat()
