"""Finding the box of each point, one box at a time, so that memory grows with the points alone."""

import tensorflow as tf

from tf_sparse_ops.ops.plumbing.tensors import guarded
from tf_sparse_ops.portable.boxes.rotated_boxes import RotatedBoxes, columns_of, rotated_boxes
from tf_sparse_ops.portable.grids.grid import are_equal


def sparse_ops_points_in_boxes(points: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    has_height = columns_of(boxes, "boxes", (5, 7)) == 7
    columns_of(points, "points", (3,) if has_height else (2, 3))
    fits = are_equal(tf.shape(points)[:-2], tf.shape(boxes)[:-2])
    message = "`boxes` must have a set of boxes for each cloud of `points`."
    positions = tf.cast(guarded(points, fits, message), tf.float64)
    x, y = positions[..., 0], positions[..., 1]
    z = positions[..., 2] if has_height else tf.zeros_like(x)
    fields = rotated_boxes(boxes)

    def try_box(index: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        box = RotatedBoxes(*(tf.gather(field, [index], axis=-1) for field in fields))
        ahead, left = box.in_own_frame(x, y)
        is_new = found < 0
        for place, limit in ((ahead, box.half_x), (left, box.half_y), (z - box.z, box.half_z)):
            is_new &= (tf.abs(place) <= limit) & (limit > 0)
        return index + 1, tf.ensure_shape(tf.where(is_new, index, found), found.shape)

    count = tf.shape(boxes, tf.int64)[-2]
    start = tf.constant(0, tf.int64), tf.zeros_like(x, tf.int64) - 1
    return tf.while_loop(lambda index, _: index < count, try_box, start, parallel_iterations=1)[1]
