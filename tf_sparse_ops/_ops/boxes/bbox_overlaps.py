"""How much boxes overlap."""

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import gradients_to_sets, overlaps_of_sets
from tf_sparse_ops._ops.plumbing.checks import checked_choice
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import TensorLike

_MODES = ("iou", "iof", "giou", "diou", "ciou")


def bbox_overlaps(
    boxes1: TensorLike,
    boxes2: TensorLike,
    mode: str = "iou",
    aligned: bool = False,
    offset: int = 0,
) -> tf.Tensor:
    """The overlap of each box in one set with each box in another. It has mmcv's arguments.

    A width or height below zero counts as zero and a zero denominator gives 0, so padding never
    yields NaN. Half types are computed in float32.

    Args:
        boxes1: `[..., N, 4]` as x1, y1, x2, y2.
        boxes2: `[..., M, 4]`. The leading axes of the two sets broadcast.
        mode: `"iou"`, `"iof"` (over the area of the box from `boxes1`), `"giou"`, `"diou"` or
            `"ciou"`.
        aligned: Pair each box only with the other set's box in the same row. Needs N = M.
        offset: 0 or 1, added to every width and height.

    Returns:
        `[..., N, M]`, or `[..., N]` if `aligned`. The dtype is the wider of the two sets'
        floating-point dtypes. If both sets are integers or lists, it is float32.

    >>> tso.bbox_overlaps([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).numpy().tolist()
    [[0.5, 0.0]]
    """
    check_overlap_settings(mode, offset)
    settings = {"mode": mode, "aligned": bool(aligned), "offset": int(offset)}
    return overlaps_of_sets(raw_ops.sparse_ops_bbox_overlaps, boxes1, boxes2, 4, **settings)


def check_overlap_settings(mode: str, offset: int) -> None:
    checked_choice(mode, "mode", _MODES)
    if offset not in (0, 1):
        raise ValueError(f"`offset` must be 0 or 1, but is {offset!r}.")


@tf.RegisterGradient("SparseOps>BboxOverlaps")
def _bbox_overlaps_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    grad_op = raw_ops.sparse_ops_bbox_overlaps_grad
    return gradients_to_sets(grad_op, op, grad, "mode", "aligned", "offset")
