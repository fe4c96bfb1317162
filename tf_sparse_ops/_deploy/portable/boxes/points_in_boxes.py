"""Finding the box of each point, one box at a time, so that memory grows with the points alone."""

import tensorflow as tf

from tf_sparse_ops._deploy.portable.boxes.rotated_boxes import (
    RotatedBoxes,
    columns_of,
    rotated_boxes,
)
from tf_sparse_ops._deploy.portable.grids.grid import are_equal
from tf_sparse_ops._ops.plumbing.tensors import guarded


def sparse_ops_points_in_boxes(points: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    has_height = columns_of(boxes, "boxes", (5, 7)) == 7
    columns_of(points, "points", (3,) if has_height else (2, 3))
    fits = are_equal(tf.shape(points)[:-2], tf.shape(boxes)[:-2])
    message = "`boxes` must have a set of boxes for each cloud of `points`."
    positions = tf.cast(guarded(points, fits, message), tf.float64)
    x, y = positions[..., 0], positions[..., 1]
    z = positions[..., 2] if has_height else tf.zeros_like(x)
    fields = rotated_boxes(_with_finite_sizes(boxes))
    has_volume = (fields.half_x > 0) & (fields.half_y > 0) & (fields.half_z > 0)
    # Those that are padding in every sample are never tried.
    tried = tf.where(tf.reduce_any(has_volume, tf.range(tf.rank(has_volume) - 1)))[:, 0]

    def try_box(turn: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        index = tried[turn]
        box = RotatedBoxes(*(tf.gather(field, [index], axis=-1) for field in fields))
        ahead, left = box.in_own_frame(x, y)
        is_new = found < 0
        for place, limit in ((ahead, box.half_x), (left, box.half_y), (z - box.z, box.half_z)):
            is_new &= (tf.abs(place) <= limit) & (limit > 0)
        return turn + 1, tf.ensure_shape(tf.where(is_new, index, found), found.shape)

    count = tf.size(tried)
    start = tf.constant(0), tf.zeros_like(x, tf.int64) - 1
    return tf.while_loop(lambda turn, _: turn < count, try_box, start, parallel_iterations=1)[1]


def _with_finite_sizes(boxes: tf.Tensor) -> tf.Tensor:
    """An infinite size becomes the largest float64, which no infinite point is within."""
    numbers, columns = tf.cast(boxes, tf.float64), boxes.shape[-1]
    is_size = [columns // 2 <= column < columns - 1 for column in range(columns)]
    largest = tf.constant(tf.float64.max, tf.float64)
    return tf.where((numbers > largest) & is_size, largest, numbers)
