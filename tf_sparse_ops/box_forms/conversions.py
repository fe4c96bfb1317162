"""Each returns float64 rows of `x, y, z, dx, dy, dz, yaw`, with yaw in [-pi, pi)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_KITTI_STEP = 0.01  # In radians: KITTI writes its rotations with two decimals.


def from_kitti(
    labels: ArrayLike, rectification: ArrayLike, lidar_to_camera: ArrayLike
) -> np.ndarray:
    """From KITTI's labels, which are in a camera's frame, to boxes in the LiDAR's frame.

    The calibration turns the headings too. If it would change every heading by less than 0.01,
    which is a label's last digit, yaw is exactly `-rotation - pi / 2`. That holds for the
    calibration of KITTI's own cars, so KITTI's boxes equal OpenPCDet's.

    Args:
        labels: `[N, 7]`, the 9th to 15th fields of each line: height, width, length, the x, y and z
            of the bottom's centre, and the rotation about y.
        rectification: `R0_rect` from the frame's calibration: 9 numbers, or a 3x3 or 4x4 matrix.
        lidar_to_camera: `Tr_velo_to_cam`: 12 numbers, or a 3x4 or 4x4 matrix.

    >>> axes = [[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0]]
    >>> tso.box_forms.from_kitti([[1.5, 2, 4, 3, 1.75, 20, -np.pi / 2]], np.eye(3), axes).tolist()
    [[20.0, -3.0, -1.0, 4.0, 2.0, 1.5, 0.0]]
    """
    height, width, length, *bottom, rotation = _rows(labels, "labels", 7).T
    to_camera = _transform(rectification, "rectification", 3) @ _transform(
        lidar_to_camera, "lidar_to_camera", 4
    )
    x, y, z, _ = np.linalg.solve(to_camera, [*bottom, np.ones_like(height)])
    yaw = _yaws(rotation, np.linalg.inv(to_camera[:3, :3])) if len(rotation) else rotation
    return _boxes(x, y, z + height / 2, length, width, height, yaw)


def _yaws(rotations: np.ndarray, to_lidar: np.ndarray) -> np.ndarray:
    """Of boxes that are turned about a camera's y axis, and at 0 head along its x axis."""
    down = to_lidar[:, 1]
    if abs(down[2]) < np.hypot(down[0], down[1]):
        raise ValueError(
            "The labels stand along the camera's y axis, which the calibration tilts more than 45 "
            "degrees from the LiDAR's z axis. Our boxes stand along z, so give `lidar_to_camera` "
            "for points whose z is up."
        )

    def calibrated(angles: np.ndarray) -> np.ndarray:
        x, y, _ = to_lidar @ [np.cos(angles), np.zeros_like(angles), -np.sin(angles)]
        return np.arctan2(y, x)

    # The rig decides, and not the labels at hand, so that a box's yaw never depends on the others.
    every = np.radians(np.arange(360))
    turns = np.angle(np.exp(1j * (calibrated(every) + every + np.pi / 2)))
    return -rotations - np.pi / 2 if np.abs(turns).max() < _KITTI_STEP else calibrated(rotations)


def from_mmdetection3d(boxes: ArrayLike, *, before_1_0: bool = False) -> np.ndarray:
    """From the tensor of mmdetection3d's `LiDARInstance3DBoxes`, whose z is that of the bottom.

    SECOND's own code has the sizes and the yaw of `before_1_0`, but its z is the centre. Subtract
    half the height from its boxes first, as the second example does.

    Args:
        boxes: `[N, 7]`, or `[N, 9]` with a velocity, which is left out.
        before_1_0: The boxes are from a version before 1.0, which gives the width before the
            length, and measures yaw clockwise from -y.

    >>> tso.box_forms.from_mmdetection3d([[20, -3, -1.75, 4, 2, 1.5, 0]]).tolist()
    [[20.0, -3.0, -1.0, 4.0, 2.0, 1.5, 0.0]]
    >>> second = np.array([[20, -3, -1, 2, 4, 1.5, -np.pi / 2]])
    >>> second[:, 2] -= second[:, 5] / 2
    >>> tso.box_forms.from_mmdetection3d(second, before_1_0=True).tolist()
    [[20.0, -3.0, -1.0, 4.0, 2.0, 1.5, 0.0]]
    """
    x, y, bottom, dx, dy, dz, yaw = _rows(boxes, "boxes", 7, 9).T[:7]
    if before_1_0:
        dx, dy, yaw = dy, dx, -yaw - np.pi / 2
    return _boxes(x, y, bottom + dz / 2, dx, dy, dz, yaw)


def from_nuscenes(
    annotations: Iterable[Mapping[str, Any]], poses: Iterable[Mapping[str, Any]] = ()
) -> np.ndarray:
    """From nuScenes' `sample_annotation` records, which are in the map's frame.

    Our boxes stand upright, so a box's pitch and roll are lost.

    Args:
        annotations: Each has a `translation`, a `size` as width, length and height, and a
            `rotation` as a quaternion w, x, y, z.
        poses: The frames to move the boxes into, one after another, each with a `translation` and
            a `rotation`. For a sweep's own frame, pass its `ego_pose` and its `calibrated_sensor`.

    >>> car = {"translation": [620, 1597, 1], "size": [2, 4, 1.5], "rotation": [1, 0, 0, 0]}
    >>> ego_pose = {"translation": [600, 1600, 2], "rotation": [1, 0, 0, 0]}
    >>> tso.box_forms.from_nuscenes([car], [ego_pose]).tolist()
    [[20.0, -3.0, -1.0, 4.0, 2.0, 1.5, 0.0]]
    """

    def field(records: Sequence[Mapping[str, Any]], name: str, columns: int) -> np.ndarray:
        return _rows([record[name] for record in records], name, columns)

    if isinstance(annotations, Mapping) or isinstance(poses, Mapping):
        raise TypeError("`annotations` and `poses` hold records. Put a single one in a list.")
    annotations, poses = list(annotations), list(poses)
    centres = field(annotations, "translation", 3)
    headings = _rotated(np.array([1.0, 0, 0]), field(annotations, "rotation", 4))
    for origin, rotation in zip(
        field(poses, "translation", 3), field(poses, "rotation", 4), strict=True
    ):
        inverse = rotation * [1, -1, -1, -1]
        centres, headings = _rotated(centres - origin, inverse), _rotated(headings, inverse)
    width, length, height = field(annotations, "size", 3).T
    return _boxes(*centres.T, length, width, height, np.arctan2(headings[:, 1], headings[:, 0]))


def _rows(values: ArrayLike, name: str, *columns: int) -> np.ndarray:
    rows = np.asarray(values, np.float64)
    if rows.shape == (0,):
        return rows.reshape(0, columns[0])
    if rows.ndim != 2 or rows.shape[1] not in columns:
        counts = " or ".join(map(str, columns))
        raise ValueError(
            f"`{name}` must have {counts} numbers in each row, but has shape {rows.shape}."
        )
    return rows


def _transform(values: ArrayLike, name: str, columns: int) -> np.ndarray:
    """As a 4x4 matrix."""
    given = np.asarray(values, np.float64)
    if given.shape == (4, 4):
        return given
    if given.shape not in ((3 * columns,), (3, columns)):
        raise ValueError(
            f"`{name}` must be a 3x{columns} or 4x4 matrix, but has shape {given.shape}."
        )
    matrix = np.eye(4)
    matrix[:3, :columns] = given.reshape(3, columns)
    return matrix


def _rotated(vectors: np.ndarray, quaternions: np.ndarray) -> np.ndarray:
    units = quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)
    w, axis = units[..., :1], units[..., 1:]
    return vectors + 2 * np.cross(axis, np.cross(axis, vectors) + w * vectors)


def _boxes(*columns: np.ndarray) -> np.ndarray:
    *others, yaw = columns
    return np.column_stack([*others, (yaw + np.pi) % (2 * np.pi) - np.pi])
