import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal
from tests.helpers.yards import make_yard

A = tso.augment


def place_in_own_box(scene):
    """For each point on an object, its position in that box's frame as a share of its size."""
    points, boxes = np.asarray(scene["points"], float), np.asarray(scene["boxes"], float)
    owner = tso.points_in_boxes(points, boxes).numpy()
    points, boxes = points[owner >= 0], boxes[owner[owner >= 0]]
    flat = ((points[:, :2] - boxes[:, :2]) @ [1, 1j]) * np.exp(-1j * boxes[:, 6])
    return np.column_stack([flat.real, flat.imag, points[:, 2] - boxes[:, 2]]) / boxes[:, 3:6]


@pytest.mark.parametrize(
    ("step", "side"),
    [(A.Flip("x", 1), -1), (A.Flip("y", 1), -1), (A.Turn(), 1), (A.Scale(1.5, 2), 1)],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_boxes_move_with_their_points_and_keep_their_fronts(rng, step, side, dtype):
    scene = make_yard(rng, 3)
    scene["points"] = scene["points"].astype(dtype)
    moved = step(scene, (1, 2))
    assert moved["points"].dtype == dtype
    assert np.abs(moved["points"] - scene["points"]).max() > 1
    assert np.abs(moved["boxes"][:, 6]).max() <= np.pi
    np.testing.assert_allclose(
        place_in_own_box(moved), place_in_own_box(scene) * [1, side, 1], atol=1e-4
    )
    assert moved["features"] is scene["features"]


def test_choices_change_with_the_scene_and_the_epoch_but_not_the_run():
    def two_epochs(seed):
        scenes = tf.data.Dataset.from_tensors({"points": [[1.0, 1, 1]]}).repeat(30)
        changed = A.randomly(scenes, [A.Flip("x"), A.Flip("y"), A.Scale()], seed)
        return np.array([scene["points"][0] for _ in range(2) for scene in changed])

    points = two_epochs(3)
    assert len(np.unique(points[:, 2])) == 60
    assert len(np.unique(np.sign(points), axis=0)) == 4
    assert_equal(two_epochs(3), points)
    assert np.all(two_epochs(4)[:, 2] != points[:, 2])


@pytest.mark.parametrize("traced", [False, True])
def test_pasted_objects_stand_apart_on_the_ground_with_their_own_points(rng, traced):
    paste = A.Paste([make_yard(rng, 3) for _ in range(3)], count=12)
    scene = make_yard(rng, 2)
    pasted = (tf.function(paste) if traced else paste)(scene, np.int64([0, 1]))
    boxes, classes = pasted["boxes"].numpy(), pasted["classes"].numpy()
    assert len(boxes) > 4
    assert_equal(boxes[:2], scene["boxes"])
    assert np.count_nonzero(tso.rotated_overlaps(boxes, boxes)) == len(boxes)
    np.testing.assert_allclose(boxes[:, 2] - boxes[:, 5] / 2, -2, atol=0.1)

    owner = tso.points_in_boxes(pasted["points"], boxes).numpy()
    assert_equal(pasted["ignored"], np.bincount(owner[owner >= 0], minlength=len(boxes)) < 5)
    assert not np.all(pasted["ignored"][2:])
    # A yard's feature is 0 on the ground, and on an object it tells the class and the end.
    marks = pasted["features"].numpy()[owner >= 0, 0]
    on_object = marks != 0
    assert_equal(np.abs(marks[on_object]), 1 + classes[owner[owner >= 0]][on_object])
    assert_equal(np.sign(marks[on_object]), np.sign(place_in_own_box(pasted)[on_object, 0]))


def test_a_pasted_object_casts_a_shadow_and_a_wall_hides_it(rng):
    paste = A.Paste([make_yard(rng, 3, points_on_each=3000)], count=10)
    scene = make_yard(rng, 0)
    pasted = paste(scene, (0, 0))
    under_boxes = np.sum(
        tso.points_in_boxes(scene["points"], pasted["boxes"] * [1, 1, 1, 1.3, 1.3, 2, 1]) >= 0
    )
    assert np.sum(pasted["features"] == 0) < len(scene["points"]) - under_boxes

    bearing, rise = np.meshgrid(np.arange(-1.6, 1.6, 0.005), np.arange(-0.8, 0.1, 0.005))
    wall = np.reshape([np.cos(bearing), np.sin(bearing), np.tan(rise)], (3, -1)).T
    scene["points"] = np.concatenate([scene["points"], wall])
    scene["features"] = np.zeros((len(scene["points"]), 1), np.float32)
    hidden = paste(scene, (0, 0))
    assert len(hidden["boxes"]) > 0
    assert np.all(hidden["ignored"])
    assert not np.any(hidden["features"])


@pytest.mark.parametrize("points", [np.zeros((0, 3)), np.full((4, 3), np.nan)])
def test_nothing_is_pasted_where_there_is_no_ground(rng, points):
    scene = {"points": points, "features": points[:, :1], "boxes": [], "classes": []}
    pasted = A.Paste([make_yard(rng, 2)])(scene, (0, 0))
    assert pasted["boxes"].shape == (0, 7)
    assert pasted["points"].shape == (0, 3)


def test_overlapping_labels_and_padding_are_not_ignored(rng):
    scene = make_yard(rng, 1)
    box = scene["boxes"][0]
    scene["boxes"] = np.array([box * [1, 1, 1, 2, 2, 1, 1], box, [90, 0, 0, 1, 1, 1, 0]])
    scene["classes"] = np.array([0, 1, -1])
    pasted = A.Paste([scene], count=1)(scene, (0, 0))
    assert_equal(pasted["ignored"][:3], [False] * 3)


def test_bad_input_is_named(rng):
    with pytest.raises(ValueError, match="`features` must have a row of channels"):
        A.Paste([{**make_yard(rng, 0), "features": np.ones(800)}])
    with pytest.raises(ValueError, match="no labelled object"):
        A.Paste([{**make_yard(rng, 1), "ignored": [True]}])
    with pytest.raises(ValueError, match=r"needs a scene with \['classes', 'features'\]"):
        A.Paste([{"points": [], "boxes": []}])
    with pytest.raises(ValueError, match="before they are batched"):
        A.Turn()({"points": np.zeros((2, 9, 3))}, (0, 0))
    with pytest.raises(ValueError, match="in radians"):
        A.Turn(45)
