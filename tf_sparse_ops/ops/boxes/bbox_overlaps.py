"""How much boxes overlap."""

import tensorflow as tf

from tf_sparse_ops.ops.plumbing.checks import checked_choice
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    as_tensor,
    has_dtype,
    unneeded_inputs,
)

_MODES = ("iou", "iof", "giou", "diou", "ciou")


def bbox_overlaps(
    boxes1: TensorLike,
    boxes2: TensorLike,
    mode: str = "iou",
    aligned: bool = False,
    offset: int = 0,
) -> tf.Tensor:
    """The overlap of each box of one set with each of another, with mmcv's arguments.

    A width or height below zero counts as zero and a zero denominator gives 0, so padding never
    yields NaN. Half types are computed in float32.

    Args:
        boxes1: `[..., N, 4]` as x1, y1, x2, y2.
        boxes2: `[..., M, 4]`. The leading axes of the two broadcast.
        mode: `"iou"`, `"iof"` (over the area of the box from `boxes1`), `"giou"`, `"diou"` or
            `"ciou"`.
        aligned: Pair each box only with the one in the same row. Needs N = M.
        offset: 0 or 1, added to every width and height.

    Returns:
        `[..., N, M]`, or aligned `[..., N]`, in the wider of the boxes' floating-point dtypes.
        Integers and lists have none, and two such give float32.

    >>> tso.bbox_overlaps([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).numpy().tolist()
    [[0.5, 0.0]]
    """
    check_overlap_settings(mode, offset)
    given = {"boxes1": boxes1, "boxes2": boxes2}
    tensors = {name: _as_boxes(boxes, name) for name, boxes in given.items()}
    dtypes = [
        t.dtype for name, t in tensors.items() if t.dtype.is_floating and has_dtype(given[name])
    ]
    result = (
        dtypes[0] if len(set(dtypes)) == 1 else tf.float64 if tf.float64 in dtypes else tf.float32
    )
    # Integers and lists need float64 to stay exact, unless the other set is only float32 anyway.
    common = result if len(dtypes) == 2 or dtypes == [tf.float32] else tf.float64
    overlaps = raw_ops.sparse_ops_bbox_overlaps(
        *(as_floats(tensor, name, common) for name, tensor in tensors.items()),
        mode=mode,
        aligned=bool(aligned),
        offset=int(offset),
    )
    return overlaps if common == result else tf.cast(overlaps, result)


def check_overlap_settings(mode: str, offset: int) -> None:
    checked_choice(mode, "mode", _MODES)
    if offset not in (0, 1):
        raise ValueError(f"`offset` must be 0 or 1, but is {offset!r}.")


def _as_boxes(boxes: TensorLike, name: str) -> tf.Tensor:
    """An empty list is a set of no boxes."""
    tensor = as_tensor(boxes, name)
    return tf.reshape(tensor, [0, 4]) if tensor.shape.rank == 1 and tensor.shape[0] == 0 else tensor


@tf.RegisterGradient("SparseOps>BboxOverlaps")
def _bbox_overlaps_grad(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    attrs = {name: op.get_attr(name) for name in ("mode", "aligned", "offset")}
    return [
        None
        if side in unneeded_inputs(op)
        else raw_ops.sparse_ops_bbox_overlaps_grad(*op.inputs, grad, side=side, **attrs)
        for side in (0, 1)
    ]
