"""Points as users bring them: one cloud, a padded batch or a ragged batch."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.lineage import float64_sources, rounding_errors
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, as_tensor, guarded


def as_positions(points: TensorLike) -> tf.Tensor:
    """float32 stays, and all else becomes float64."""
    positions = as_tensor(points, "points")
    if positions.dtype in (tf.float16, tf.bfloat16):
        raise TypeError(
            f"`points` must be float32 or float64, but are {positions.dtype.name}, which has "
            "already rounded them. Under mixed precision, give every layer and model that they "
            "pass through `autocast=False`."
        )
    return (
        positions if positions.dtype == tf.float32 else as_floats(positions, "points", tf.float64)
    )


def unrounded_positions(positions: tf.Tensor, voxel_size: tf.Tensor) -> tf.Tensor:
    """`positions`, behind a check that no cast from float64 moved them by 1% of a voxel.

    They may have been moved and scaled since, so each error is scaled as their extent was.
    """
    for source in float64_sources(positions):
        errors = tf.reduce_max(_as_matrix(rounding_errors(source)), 0)
        scales = tf.math.divide_no_nan(_extents(positions), _extents(source))
        message = (
            "`points` were rounded from float64 to float32, which moved them by over 1% of a "
            "voxel. Give each Keras layer that they pass through a `dtype` of float64, and a "
            "subclassed model `autocast=False`."
        )
        positions = guarded(positions, ~tf.reduce_any(errors * scales > 0.01 * voxel_size), message)
    return positions


def _as_matrix(points: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.cast(points, tf.float64), [-1, tf.shape(points)[-1]])


def _extents(points: tf.Tensor) -> tf.Tensor:
    """Of the finite values along each axis."""
    values = _as_matrix(points)
    highest, negated_lowest = (
        tf.reduce_max(tf.where(tf.math.is_finite(values), signed, -np.inf), 0)
        for signed in (values, -values)
    )
    return tf.maximum(highest + negated_lowest, 0)


def as_lattice(
    voxel_size: TensorLike, bounds: TensorLike | None
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """The inputs `voxel_size` and `bounds` of an op."""
    with on_host():
        sizes = as_floats(voxel_size, "voxel_size", tf.float64)
        return sizes, [] if bounds is None else [_as_bounds(bounds)]


def _as_bounds(bounds: TensorLike) -> tf.Tensor:
    if not isinstance(bounds, list | tuple):
        return as_floats(bounds, "bounds", tf.float64)
    corners = [as_floats(corner, "bounds", tf.float64) for corner in bounds]
    if len(corners) != 2 or not (
        0 in [corner.shape.rank for corner in corners]
        or corners[0].shape.is_compatible_with(corners[1].shape)
    ):
        raise ValueError(f"`bounds` must be two corners, (low, high), but is {bounds!r}.")
    low, high = corners
    # One corner may be a single number where the other has one for each axis.
    return tf.stack([low + tf.zeros_like(high), high + tf.zeros_like(low)])


def _flat_rows(batch: tf.RaggedTensor) -> tf.Tensor:
    """The points of all samples, one after another.

    `tf.ragged.constant` makes the last axis ragged too, so that is accepted if its rows are equally
    long.
    """
    rows = batch.values
    if not isinstance(rows, tf.RaggedTensor):
        return rows
    if rows.shape[0] == 0:
        raise ValueError("A batch with no points has no number of axes unless `ragged_rank=1`.")
    with on_host():
        lengths = rows.row_lengths()
        tf.debugging.assert_equal(lengths, lengths[:1], "Only the points of a batch may be ragged.")
        size = tf.stack([rows.nrows(), tf.maximum(tf.reduce_max(lengths), 0)])
    return tf.reshape(rows.values, size)  # A GPU has no kernel for `to_tensor`.


class Cloud:
    """Points, with a ragged batch flattened, and the arguments that must be laid out like them."""

    def __init__(self, points: TensorLike, name: str) -> None:
        self._name = name
        self._ragged = points if isinstance(points, tf.RaggedTensor) else None
        self.values, self.row_splits = points, None
        if self._ragged is not None:
            self.values = _flat_rows(points)
            with on_host():
                self.row_splits = tf.cast(points.row_splits, tf.int64)

    def laid_out(self, value: TensorLike, name: str) -> tf.Tensor:
        """An argument with an entry for each point, flattened if the points were."""
        if isinstance(value, tf.RaggedTensor) != (self._ragged is not None):
            raise TypeError(f"`{name}` must be ragged if `{self._name}` is, and only then.")
        if self._ragged is None:
            return as_tensor(value, name)
        with on_host():
            same_rows = tf.debugging.assert_equal(
                tf.cast(value.row_splits, tf.int64),
                self.row_splits,
                f"`{name}` must have as many points in each sample as `{self._name}`.",
            )
        with tf.control_dependencies([same_rows]):
            return tf.identity(_flat_rows(value))

    def mask(self, mask: TensorLike | None) -> list[tf.Tensor]:
        return [] if mask is None else [tf.cast(self.laid_out(mask, "mask"), tf.bool)]

    def samples(self, dtype: tf.DType = tf.int64) -> tf.Tensor:
        """Each point's sample index, in a ragged batch."""
        with on_host():
            return tf.ragged.row_splits_to_segment_ids(self.row_splits, out_type=dtype)

    def like_points(self, values: tf.Tensor) -> Any:
        """A result with an entry for each point, made ragged again if the points were."""
        return values if self._ragged is None else self._ragged.with_values(values)
