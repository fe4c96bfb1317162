"""Multilinear interpolation: finding the sites around each point, and blending their rows."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, as_grid, sites_of
from tf_sparse_ops._ops.grids.site_rules import SiteSet, is_trusted
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, optional, unneeded_inputs
from tf_sparse_ops._ops.points.cloud import Cloud, as_lattice, as_positions
from tf_sparse_ops._ops.points.lookup import guarded_batch

# Where in its voxel a site's value lies.
ANCHORS = {"center": 0.5, "corner": 0.0}


def interpolate(
    grid: GridLike,
    points: TensorLike,
    voxel_size: TensorLike,
    *,
    bounds: TensorLike | None = None,
    anchor: str = "center",
    normalize: bool = False,
) -> tf.Tensor | tf.RaggedTensor:
    """Reads a grid at any points, by blending the 2^D sites around each point.

    In 3-D this is trilinear interpolation. It has gradients to the features and to the points. A
    point that is not finite gets zeros. As in `voxelize`, float32 points are refused where
    float32's step is over 1% of a voxel.

    Args:
        grid: A grid with features `[N, C]`.
        points: One cloud `[P, D]`, or a padded or ragged batch `[B, P, D]` of the grid's samples.
        voxel_size: The size of the grid's voxels: a number, or one for each axis.
        bounds: The bounds that the grid was voxelized with. They only say where voxel 0 lies, so a
            point just outside them still reads the sites beside it.
        anchor: A site's value lies at its voxel's `"center"`, or at its low `"corner"` as in
            TorchSparse.
        normalize: Divide by the total weight of the sites that are present. Otherwise an absent
            site counts as zero.

    Returns:
        `[..., C]`, laid out like the points.

    >>> grid, _ = tso.voxelize([[0.5], [1.5]], [[10.0], [20.0]], 1.0)
    >>> tso.interpolate(grid, [[0.75], [1.75]], 1.0).numpy().tolist()
    [[12.5], [15.0]]
    """
    checked, cloud = as_grid(grid, check_rules=False), Cloud(points, "points")
    site_set, samples = sites_of(checked), None
    if cloud.row_splits is not None:
        with on_host():
            batch = tf.size(cloud.row_splits) - 1
            samples = guarded_batch(cloud.samples(), batch, site_set, "grid")
    corners = find_corners(
        site_set,
        as_positions(cloud.values),
        voxel_size,
        bounds=bounds,
        samples=samples,
        anchor=checked_choice(anchor, "anchor", tuple(ANCHORS)),
        normalize=bool(normalize),
        refuse_rounded=True,
    )
    return cloud.like_points(corners.blend(checked["features"]))


class Corners(NamedTuple):
    """Both are `[..., 2^D]`. An absent site has row -1 and weight 0."""

    rows: tf.Tensor
    weights: tf.Tensor

    def blend(self, features: tf.Tensor) -> tf.Tensor:
        return raw_ops.sparse_ops_blend_rows(features, self.rows, self.weights)


def find_corners(
    site_set: SiteSet,
    points: tf.Tensor,
    voxel_size: TensorLike,
    *,
    bounds: TensorLike | None = None,
    samples: tf.Tensor | None = None,
    anchor: str,
    normalize: bool,
    epsilon: float = 0.0,
    refuse_rounded: bool = False,
) -> Corners:
    """Most arguments are those of `interpolate`.

    Args:
        samples: Each point's sample index, if `points` is `[P, D]` for a whole batch.
        epsilon: Added to the sum that weights are normalized by.
        refuse_rounded: Check float32 points, which is needless if `voxelize` has seen them.
    """
    sizes, corners = as_lattice(voxel_size, bounds)
    found = raw_ops.sparse_ops_corners(
        points,
        sizes,
        *site_set,
        corners,
        optional(samples),
        anchor=anchor,
        normalize=normalize,
        epsilon=epsilon,
        sites_are_checked=is_trusted(site_set),
        refuse_rounded=refuse_rounded,
    )
    return Corners(*found)


def corner_steps(ndim: int) -> np.ndarray:
    """`[2^D, D]`: the step from corner 0 to each corner."""
    return np.array(list(itertools.product((0, 1), repeat=ndim)))


def in_voxels(
    points: tf.Tensor, voxel_size: tf.Tensor, bounds: Sequence[tf.Tensor], anchor: str
) -> tuple[tf.Tensor, tf.Tensor]:
    """Positions in which sites lie at whole numbers, and which of them a grid could reach.

    The others become 0.
    """
    with on_host():
        low = bounds[0][0] if bounds else tf.zeros_like(voxel_size)
    # Grappler would turn a plain division by a constant into a product, which rounds differently.
    scaled = tf.math.divide_no_nan(tf.cast(points, tf.float64) - low, voxel_size) - ANCHORS[anchor]
    is_near = tf.reduce_all(tf.abs(scaled) < 2.0**32, -1, keepdims=True)
    return tf.where(is_near, scaled, 0), is_near


def corner_weights(
    scaled: tf.Tensor, rows: tf.Tensor, normalize: bool, epsilon: float
) -> tf.Tensor:
    """The op's weights in stock ops, for positions from `in_voxels`."""
    fractions = scaled - tf.stop_gradient(tf.floor(scaled))
    weights = tf.cast(rows >= 0, tf.float64)
    for axis, steps in enumerate(corner_steps(scaled.shape[-1]).T):
        fraction = fractions[..., axis : axis + 1]
        weights *= tf.where(steps == 1, fraction, 1 - fraction)
    if not normalize:
        return weights
    return tf.math.divide_no_nan(weights, tf.reduce_sum(weights, -1, keepdims=True) + epsilon)


@tf.RegisterGradient("SparseOps>Corners")
def _corners_grad(op: tf.Operation, _: tf.Tensor, grad: tf.Tensor) -> list[tf.Tensor | None]:
    points, voxel_size, _, _, *rest = op.inputs
    bounds, anchor = rest[: op.get_attr("has_bounds")], op.get_attr("anchor").decode()
    with tf.GradientTape() as tape:
        tape.watch(points)
        scaled, _ = in_voxels(points, voxel_size, bounds, anchor)
        weights = corner_weights(
            scaled, op.outputs[0], op.get_attr("normalize"), op.get_attr("epsilon")
        )
    return [tape.gradient(weights, points, grad), *[None] * (len(op.inputs) - 1)]


# A blend is linear in its features and in its weights. The gradient of any of the three ops is
# therefore made of the other two, to any order.


@tf.RegisterGradient("SparseOps>BlendRows")
def _blend_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    unneeded = unneeded_inputs(op)
    return [
        None if 0 in unneeded else raw_ops.sparse_ops_blend_rows_features_grad(*op.inputs, grad),
        None,
        None if 2 in unneeded else raw_ops.sparse_ops_blend_rows_weights_grad(*op.inputs, grad),
    ]


@tf.RegisterGradient("SparseOps>BlendRowsFeaturesGrad")
def _features_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    _, rows, weights, grad = op.inputs
    to_weights = raw_ops.sparse_ops_blend_rows_weights_grad(upstream, rows, weights, grad)
    return [None, None, to_weights, Corners(rows, weights).blend(upstream)]


@tf.RegisterGradient("SparseOps>BlendRowsWeightsGrad")
def _weights_grad_grad(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    features, rows, _, grad = op.inputs
    to_features = raw_ops.sparse_ops_blend_rows_features_grad(features, rows, upstream, grad)
    return [to_features, None, None, Corners(rows, upstream).blend(features)]
