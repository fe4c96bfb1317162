"""Reads the rows of points by their indices."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import (
    TensorLike,
    as_integers,
    as_tensor,
    optional,
    require_rank,
)
from tf_sparse_ops._ops.points.cloud import Cloud


def gather_points(features: TensorLike, indices: TensorLike, *, fill: float = 0) -> Any:
    """The features of the points that `knn` or `farthest_points` has chosen.

    It has a gradient to the features. An index must be -1, or lie within its sample.

    Args:
        features: `[P, C]`, or a padded or ragged batch `[B, P, C]`. Floats, integers and booleans
            keep their dtype, so these may also be the points themselves, or their classes. One
            cloud, or a ragged batch, may also have a single value for each point, with no axis C.
            A padded batch needs that axis, as in `classes[..., None]`, or it would be one cloud.
        indices: Integers that count from the start of their sample. They may have any shape, which
            for a batch starts with B, and may be ragged.
        fill: What the index -1 gets. When you gather points, pass NaN, so that padding stays
            padding.

    Returns:
        `[*indices.shape, C]`, ragged if `indices` is.

    >>> tso.gather_points([[1.0], [2.0], [3.0]], [[2, 0], [1, -1]]).numpy().tolist()
    [[[3.0], [1.0]], [[2.0], [0.0]]]
    """
    source, chosen = Cloud(features, "features"), Cloud(indices, "indices")
    values, numbers = as_tensor(source.values, "features"), as_integers(chosen.values, "indices")
    require_rank(values, "features", [1, 2, 3], "[points, channels] or [batch, points, channels]")
    is_discrete = values.dtype.is_integer or values.dtype.is_bool
    rows = tf.cast(values, tf.int64) if is_discrete else values
    has_channels = values.shape.rank != 1
    output = raw_ops.sparse_ops_gather_points(
        rows if has_channels else rows[:, None],
        numbers,
        optional(source.row_splits),
        optional(chosen.row_splits),
    )
    if fill != 0:
        filler = tf.constant(_checked_fill(fill, values.dtype), output.dtype)
        output = tf.where(numbers[..., None] < 0, filler, output)
    return chosen.like_points(tf.cast(output if has_channels else output[..., 0], values.dtype))


def _checked_fill(fill: float, dtype: tf.DType) -> float:
    if dtype.is_floating:
        return float(fill)
    least, most = (0, 1) if dtype.is_bool else (dtype.min, min(dtype.max, tf.int64.max))
    if not least <= fill <= most or fill != int(fill):
        raise ValueError(
            f"The features are {dtype.name}, which cannot hold a `fill` of {fill}. Cast them first."
        )
    return int(fill)


def _splits_of(op: tf.Operation, first: int) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
    splits, count = list(op.inputs[first:]), op.get_attr("has_feature_splits")
    return splits[:count], splits[count:]


@tf.RegisterGradient("SparseOps>GatherPoints")
def _gather_points_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    features, indices, *splits = op.inputs
    to_features = raw_ops.sparse_ops_gather_points_grad(features, indices, grad, *_splits_of(op, 2))
    return [to_features, None, *[None] * len(splits)]


@tf.RegisterGradient("SparseOps>GatherPointsGrad")
def _gather_points_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    _, indices, _, *splits = op.inputs
    to_grad = raw_ops.sparse_ops_gather_points(upstream, indices, *_splits_of(op, 3))
    return [None, None, to_grad, *[None] * len(splits)]
