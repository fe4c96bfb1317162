"""Which box each point lies in."""

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import as_rows
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats


def points_in_boxes(points: TensorLike, boxes: TensorLike) -> tf.Tensor:
    """Gives each point the first box that holds it, faces included, or -1.

    It is computed in float64. A point that is not finite is in no box, and a box with no volume
    holds no point, so you can pad the points with NaN and the boxes with zeros. A size may be
    infinite: with `dz=inf`, a box holds the points of its footprint.

    Args:
        points: One cloud `[P, 3]`, or a padded batch `[B, P, 3]`.
        boxes: `[N, 7]` or `[B, N, 7]`, as in `rotated_overlaps`. Boxes may also be footprints of 5
            numbers. Then z is ignored, and the points need only x and y.

    Returns:
        int64, `[P]` or `[B, P]`.

    >>> along_y = [0, 0, 0, 5, 1, 1, np.pi / 2]
    >>> tso.points_in_boxes([[0, 2, 0], [2, 0, 0]], [along_y]).numpy().tolist()
    [0, -1]
    """
    positions = as_rows(points, "points", 3)
    if positions.dtype != tf.float32:
        positions = as_floats(positions, "points", tf.float64)
    rows = as_floats(as_rows(boxes, "boxes", 5), "boxes", tf.float64)
    return raw_ops.sparse_ops_points_in_boxes(positions, rows)


tf.no_gradient("SparseOps>PointsInBoxes")
