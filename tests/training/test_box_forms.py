import numpy as np
import pytest

import tf_sparse_ops as tso

forms = tso.box_forms


def quaternion(yaw):
    return [np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]


def test_kitti_with_a_camera_that_is_turned_and_moved():
    to_camera = [0, -1, 0, 0.5, 0, 0, -1, 0.25, 1, 0, 0, -1]
    half_turn = np.diag([-1.0, -1, 1])
    boxes = forms.from_kitti([[1.5, 2, 4, -3.5, -2, 19, 0]], half_turn.ravel(), to_camera)
    np.testing.assert_allclose(boxes, [[20, -3, -1, 4, 2, 1.5, np.pi / 2]])


def turn_about(axis, degrees):
    a, b = (axis + 1) % 3, (axis + 2) % 3
    cos, sin, matrix = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.eye(3)
    matrix[[a, a, b, b], [a, b, a, b]] = cos, -sin, sin, cos
    return matrix


def kitti_yaws(rotations, mounting):
    """For a camera that is turned by `mounting` from looking along +x."""
    to_camera = np.c_[[[0, -1, 0], [0, 0, -1], [1, 0, 0]] @ mounting.T, np.zeros(3)]
    labels = [[1.5, 2, 4, 0, 1, 9, rotation] for rotation in rotations]
    return forms.from_kitti(labels, np.eye(3), to_camera)[:, 6]


@pytest.mark.parametrize("degrees", [1, -30, 90, 180])
def test_the_calibration_turns_kittis_headings(degrees):
    rotations = np.linspace(-3, 3, 7)
    errors = kitti_yaws(rotations, turn_about(2, degrees)) + rotations + np.pi / 2
    np.testing.assert_allclose(np.exp(1j * errors), np.exp(1j * np.radians(degrees)))


def test_a_camera_that_looks_down_foreshortens_headings():
    [yaw] = kitti_yaws([-np.pi / 4], turn_about(1, 30))
    assert yaw == pytest.approx(np.arctan2(-1, np.cos(np.radians(30))))
    with pytest.raises(ValueError, match="more than 45 degrees"):
        kitti_yaws([0], turn_about(1, 90))


def test_a_turn_below_the_labels_last_digit_leaves_kittis_convention_exact():
    mounting = turn_about(2, 0.3) @ turn_about(1, 1) @ turn_about(0, 1)
    np.testing.assert_allclose(kitti_yaws([-1, 1], mounting), [1 - np.pi / 2, -1 - np.pi / 2])


def test_mmdetection3d_before_and_since_1_0():
    expected = [[1, 2, 3.75, 4, 2, 1.5, 0.5]]
    np.testing.assert_allclose(
        forms.from_mmdetection3d([[1, 2, 3, 4, 2, 1.5, 0.5, 9, 9]]), expected
    )
    old = [[1, 2, 3, 2, 4, 1.5, -0.5 - np.pi / 2 + 4 * np.pi]]
    np.testing.assert_allclose(forms.from_mmdetection3d(old, before_1_0=True), expected)


def test_nuscenes_through_the_vehicle_into_the_sensor():
    # The vehicle faces north. Its LiDAR is 1 m ahead of its origin, with x to the right.
    ego_pose = {"translation": [600, 1600, 0], "rotation": quaternion(np.pi / 2)}
    sensor = {"translation": [1, 0, 2], "rotation": quaternion(-np.pi / 2)}
    car = {"translation": [603, 1621, 1], "size": [2, 4, 1.5], "rotation": quaternion(2.5)}
    in_vehicle = [[21, -3, 1, 4, 2, 1.5, 2.5 - np.pi / 2]]
    np.testing.assert_allclose(forms.from_nuscenes([car], [ego_pose]), in_vehicle)
    np.testing.assert_allclose(
        forms.from_nuscenes([car], [ego_pose, sensor]), [[3, 20, -1, 4, 2, 1.5, 2.5]]
    )


def test_no_boxes():
    assert forms.from_kitti([], np.eye(4), np.eye(4)).shape == (0, 7)
    assert forms.from_mmdetection3d([]).shape == (0, 7)
    assert forms.from_nuscenes([]).shape == (0, 7)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="`labels` must have 7 numbers"):
        forms.from_kitti(np.ones((2, 14)), np.eye(3), np.eye(4))
    with pytest.raises(ValueError, match="`rectification` must be a 3x3 or 4x4"):
        forms.from_kitti(np.ones((2, 7)), np.ones(12), np.eye(3))


def test_nuscenes_records_may_come_from_generators_but_not_bare():
    car = {"translation": [620, 1597, 1], "size": [2, 4, 1.5], "rotation": [1, 0, 0, 0]}
    boxes = tso.box_forms.from_nuscenes(iter([car]), iter([car]))
    assert boxes.tolist() == [[0, 0, 0, 4, 2, 1.5, 0]]
    with pytest.raises(TypeError, match="Put a single one in a list"):
        tso.box_forms.from_nuscenes([car], car)
