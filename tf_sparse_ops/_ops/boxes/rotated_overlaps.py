"""How much rotated boxes overlap."""

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import gradients_to_sets, overlaps_of_sets
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import TensorLike

ROTATED_MODES = ("iou", "iof", "diou")


def rotated_overlaps(
    boxes1: TensorLike, boxes2: TensorLike, mode: str = "iou", aligned: bool = False
) -> tf.Tensor:
    """The overlap of each rotated box in one set with each rotated box in another.

    A box is a footprint `x, y, dx, dy, yaw` or a volume `x, y, z, dx, dy, dz, yaw`. The position is
    its centre, `dx` lies along its heading, and yaw is in radians from +x toward +y. A size below
    zero counts as zero, so a row of zeros is padding and has an IoU of 0. A box with a number that
    is not finite has overlaps of NaN, which pass on no gradient. Overlaps are computed in float64.

    Args:
        boxes1: `[..., N, 5]` or `[..., N, 7]`.
        boxes2: M boxes in the same form. The leading axes of the two sets broadcast.
        mode: `"iou"`, `"iof"` (over the size of the box from `boxes1`) or `"diou"`. DIoU is the IoU
            less the squared distance between the centres, over the squared diagonal of the smallest
            axis-aligned box around both.
        aligned: Pair each box only with the other set's box in the same row. Needs N = M.

    Returns:
        `[..., N, M]`, or `[..., N]` if `aligned`, in the dtype that `bbox_overlaps` would give.

    >>> tso.rotated_overlaps([[0, 0, 4, 1, 0]], [[0, 0, 4, 2, np.pi / 2]], "iof").numpy().tolist()
    [[0.5]]
    """
    settings = {"mode": checked_choice(mode, "mode", ROTATED_MODES), "aligned": bool(aligned)}
    return overlaps_of_sets(raw_ops.sparse_ops_rotated_overlaps, boxes1, boxes2, 5, **settings)


@tf.RegisterGradient("SparseOps>RotatedOverlaps")
def _rotated_overlaps_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    return gradients_to_sets(raw_ops.sparse_ops_rotated_overlaps_grad, op, grad, "mode", "aligned")
