import keras
import numpy as np

import tf_sparse_ops as tso

L = tso.layers


def _boxes(x):
    """Two grids give a box for each sample, and their overlap goes back to the sample's sites."""
    y = L.SubmanifoldConv(4, 1)(x)
    corners = keras.ops.tanh(L.GlobalPool()(L.Append()([x, y]))) + np.float32([0, 0, 3, 3])
    first, second = L.Unpack(axis=0)(keras.ops.reshape(corners, (2, -1, 4)))
    overlaps = L.BboxOverlaps("giou", aligned=True)(first, second)
    return L.Concat()([y, L.Broadcast()(overlaps[:, None], x)])


def _rotated_boxes(x):
    """Each sample gives two footprints, and what the layers say of them goes back to its sites."""
    y = L.SubmanifoldConv(10, 1)(x)
    boxes = keras.ops.reshape(keras.ops.tanh(L.GlobalPool()(y)), (-1, 2, 5)) + np.float32(
        [0, 0, 3, 3, 0]
    )
    overlaps = L.RotatedOverlaps("diou")(boxes, boxes)[:, 0]
    kept = L.NMS(0.5, max_output=2)(boxes, boxes[..., 0])
    holders = L.PointsInBoxes()(keras.ops.cast(boxes[..., :2], "float32"), boxes)
    indices = [keras.ops.cast(values, overlaps.dtype) for values in (kept, holders)]
    return L.Concat()([y, L.Broadcast()(L.Concat()([overlaps, *indices]), x)])


BODIES = {"boxes": _boxes, "rotated boxes": _rotated_boxes}
