"""Refuses a training step that would teach nothing, or would fill the weights with NaN."""

from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.lineage import depends_on_a_variable
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import guarded, row_count
from tf_sparse_ops._ops.points.cloud import Cloud, as_positions


def require_a_point_inside(
    features: tf.Tensor, points: Any, mask: Any, bounds: Any, owner: str
) -> tf.Tensor:
    """Returns a grid's `features`, behind a check that `bounds` did not drop all real points."""

    def checked() -> tf.Tensor:
        cloud = Cloud(points, "points")
        positions = as_positions(cloud.values)
        is_real = tf.reduce_all(tf.math.is_finite(positions), -1)
        for kept in cloud.mask(mask):
            is_real &= kept
        first = tf.boolean_mask(positions, is_real)[:1]
        message = (
            f"Every point of a batch lies outside {owner}'s `bounds`, {bounds}, so there is "
            "nothing to learn from. Give bounds in the points' own frame and units. One point is:"
        )
        return guarded(features, tf.size(first) == 0, message, first)

    # The count of sites is already on the host, so a usual step does not wait for a GPU.
    count = row_count(features)
    with on_host():
        is_empty = count == 0
    return tf.cond(is_empty, checked, lambda: features)


def require_finite_padding(merged: tf.Tensor, features: Any, site: Any, owner: str) -> tf.Tensor:
    """Returns `merged`. Its gradient checks the `features` of the points that were dropped.

    Their gradient is 0, but 0 times NaN is NaN in the weights of any layer that made them.
    """
    features, site = (getattr(part, "flat_values", part) for part in (features, site))
    if not features.dtype.is_floating:
        return merged
    if tf.is_symbolic_tensor(features) and not depends_on_a_variable(features):
        return merged
    message = (
        f"The points that {owner} drops, such as padding, have features that are not finite. That "
        "would make the weights of the layers in front of it NaN. Start the model with "
        "`tso.layers.MaskPadding()(points, features)`, which sets them to 0."
    )

    @tf.custom_gradient
    def with_checked_gradient(values: tf.Tensor) -> Any:
        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            is_fine = (site >= 0) | tf.reduce_all(tf.math.is_finite(features), -1)
            return guarded(tf.convert_to_tensor(upstream), tf.reduce_all(is_fine), message)

        return tf.identity(values), gradient

    return with_checked_gradient(merged)
