"""The rules of a grid."""

from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import ndim_of
from tf_sparse_ops._ops.grids.site_rules import SiteSet, is_trusted
from tf_sparse_ops._ops.plumbing.tensors import guarded


def holds(shape: tf.Tensor, coords: tf.Tensor) -> tf.Tensor:
    """Whether each row lies in the shape."""
    shape = tf.cast(shape, tf.int64)
    low = tf.where(shape < 0, tf.constant(-(2**31), tf.int64), 0)
    end = tf.where(shape < 0, tf.constant(2**31, tf.int64), shape)
    return tf.reduce_all((coords >= low) & (coords < end), 1)


def checked_sites(coords: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """`coords`, behind a check of the rules."""
    if is_trusted(SiteSet(coords, shape)):
        return coords
    # Each column outweighs all later ones, so the first that differs decides the sum's sign.
    weights = [2**column for column in range(ndim_of(coords), -1, -1)]
    rises = tf.reduce_sum(tf.sign(coords[1:] - coords[:-1]) * weights, 1) > 0
    bad = ~holds(shape, coords) | tf.pad(~rises, [[1, 0]])[: tf.shape(coords)[0]]
    valid = (shape[0] >= 0) & tf.reduce_all(shape >= -1) & ~tf.reduce_any(bad)
    message = (
        "`coords` must be sorted, unique and inside `shape`. Make grids with `tso.from_coords`. "
        "The first bad row:"
    )
    return guarded(coords, valid, message, tf.where(bad)[:1, 0])


def are_equal(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Whether two tensors have equally many values, and the same ones. It never broadcasts."""
    a, b = tf.reshape(a, [-1]), tf.reshape(b, [-1])
    common = tf.minimum(tf.size(a), tf.size(b))
    return (tf.size(a) == tf.size(b)) & tf.reduce_all(a[:common] == b[:common])


def sparse_ops_check_grids(
    features: Sequence[tf.Tensor],
    coords: Sequence[tf.Tensor],
    shapes: Sequence[tf.Tensor],
    *,
    check_rules: bool,
    same_sites: bool,
) -> list[tf.Tensor]:
    checked = []
    for part, sites, shape in zip(features, coords, shapes, strict=True):
        if shape is not shapes[0]:
            message = "The grids must have the same `shape`, but have:"
            part = guarded(part, are_equal(shape, shapes[0]), message, shapes[0], shape)
        if same_sites and sites is not coords[0]:
            part = guarded(part, are_equal(sites, coords[0]), "The grids must have the same sites.")
        rows = tf.shape(part)[0], tf.shape(checked_sites(sites, shape) if check_rules else sites)[0]
        message = "`features` must have a row for each site in `coords`, but their rows are:"
        checked.append(guarded(part, rows[0] == rows[1], message, *rows))
    return checked
