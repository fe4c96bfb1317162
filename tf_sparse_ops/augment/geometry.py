"""Where a scene's sensor is, and the arithmetic that the steps share."""

import math
from collections.abc import Mapping

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import as_floats, guarded
from tf_sparse_ops.augment.entries import SENSOR, Kind, changed
from tf_sparse_ops.augment.scenes import Scene

# A scene is not around the origin if its middle is farther off than both of these. The second, in
# multiples of the scene's own spread, lets a sweep in millimetres pass.
_FAR, _FAR_IN_SPREADS = 1000.0, 20.0


def turned(vectors: tf.Tensor, angle: tf.Tensor) -> tf.Tensor:
    """Vectors `[..., 3]`, turned about z by one angle, or by one each."""
    x, y, z = tf.unstack(vectors, 3, -1)
    cos, sin = tf.cos(angle), tf.sin(angle)
    return tf.stack([cos * x - sin * y, sin * x + cos * y, z], -1)


def wrapped(yaw: tf.Tensor) -> tf.Tensor:
    """Into [-pi, pi)."""
    return yaw - 2 * math.pi * tf.floor((yaw + math.pi) / (2 * math.pi))


def shifted(scene: Scene, kinds: Mapping[str, Kind], shift: tf.Tensor) -> Scene:
    """Adds float64 `[3]` to all positions, which the points and the boxes' centres are too."""
    result = dict(scene)
    for name, kind in kinds.items():
        if kind.quantity == "positions":
            result[name] = changed(scene[name], name, lambda positions: positions + shift)
    if "boxes" in kinds:
        boxes = tf.cast(scene["boxes"], tf.float64) + tf.pad(shift, [[0, 4]])
        result["boxes"] = tf.cast(boxes, scene["boxes"].dtype)
    return result


def sensor_of(scene: Scene, kinds: Mapping[str, Kind]) -> tf.Tensor:
    """As float64 `[3]`: the entry `sensor`, or else the origin, if the scene is near it."""
    if kinds.get("sensor") == SENSOR:
        sensor = as_floats(scene["sensor"], "sensor", tf.float64)
        if not sensor.shape.is_compatible_with([3]):
            raise ValueError(
                f"`sensor` must be the sensor's x, y and z, but has shape {sensor.shape}. If it is "
                "something else, say so in `entries`."
            )
        return tf.ensure_shape(sensor, [3])
    flat = tf.cast(scene["points"][:, :2], tf.float64)
    # NaN and zeros may both be padding.
    is_placed = tf.math.is_finite(flat[:, 0] + flat[:, 1]) & tf.reduce_any(flat != 0, 1)
    flat = tf.boolean_mask(flat, is_placed)
    count = tf.cast(tf.maximum(tf.shape(flat)[0], 1), tf.float64)
    middle = tf.reduce_sum(flat, 0) / count
    spread = tf.reduce_sum(tf.abs(flat - middle)) / (2 * count)
    is_far = tf.norm(middle) > tf.maximum(_FAR_IN_SPREADS * spread, _FAR)
    message = (
        "This step works about the sensor, which is at the origin unless the scene has an entry "
        "`sensor` with its x, y and z. This scene is far from the origin, as map coordinates are. "
        "Give it that entry, or start with a `Crop` that has `center`. Its middle is at:"
    )
    return guarded(tf.zeros([3], tf.float64), ~is_far, message, middle)
