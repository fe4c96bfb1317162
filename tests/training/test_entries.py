"""An entry follows its points or boxes, wherever the scene lies, or is refused by name."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_close, assert_equal, run_forked
from tests.helpers.yards import make_yard

A = tso.augment
ON_A_MAP = np.array([512_000, 5_400_000, 300.0])
ENTRIES = {
    "to_centre": "point vectors",
    "centre": "point positions",
    "ahead": "box directions",
    "path": "box positions",
    "name": "box values",
    "pose": "scene values",
}


def derived(scene):
    """Entries that can be worked out again from the boxes, and from the feature's class."""
    points, boxes = np.asarray(scene["points"]), np.asarray(scene["boxes"])
    labels = np.abs(np.asarray(scene["features"])[:, 0]).astype(int)
    owner = tso.points_in_boxes(points, boxes).numpy()
    ahead = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6]), 0 * boxes[:, 6]])
    on_object = (labels > 0)[:, None]
    centre = np.where(on_object, boxes[owner, :3], points)
    return {
        "labels": labels,
        "to_centre": centre - points,
        "centre": centre,
        "normals": ahead[owner] * on_object,
        "ahead": ahead,
        "path": np.stack([boxes[:, :3], boxes[:, :3] + ahead * boxes[:, 3:4]], 1),
        "name": np.array([b"car", b"van"], object)[np.asarray(scene["classes"])],
    }


def full_yard(rng, count, sensor=None):
    scene = make_yard(rng, count)
    if sensor is not None:
        scene["points"] += sensor
        scene["boxes"][:, :3] += sensor
        scene["sensor"] = sensor
    scene |= derived(scene)
    return scene | {"velocity": 7 * scene["ahead"][:, :2], "pose": np.eye(3), "frame": "a"}


def check_entries(scene, speed=7):
    for name, expected in derived(scene).items():
        if expected.dtype == float:
            np.testing.assert_allclose(scene[name], expected, rtol=0, atol=1e-7, err_msg=name)
        else:
            assert_equal(scene[name], expected)
    assert_close(scene["velocity"], speed * np.asarray(scene["ahead"])[:, :2])
    assert_equal(scene["pose"], np.eye(3))


@pytest.mark.parametrize("sensor", [None, ON_A_MAP])
@pytest.mark.parametrize(
    ("step", "speed"),
    [
        (A.Flip("x", 1, entries=ENTRIES), 7),
        (A.Flip("y", 1, entries=ENTRIES), 7),
        (A.Turn(entries=ENTRIES), 7),
        (A.Scale(2, 2, entries=ENTRIES), 14),
        (A.Crop(900, center=True, entries=ENTRIES), 7),
        (A.Jitter(0, entries=ENTRIES), 7),
    ],
)
def test_entries_follow_a_step(rng, step, speed, sensor):
    check_entries(step(full_yard(rng, 3, sensor), (0, 1)), speed)


@pytest.mark.parametrize(("traced", "sensor"), [(False, None), (True, ON_A_MAP)])
def test_a_pasted_object_brings_its_entries(rng, traced, sensor):
    paste = A.Paste([full_yard(rng, 3), full_yard(rng, 3, -ON_A_MAP)], 12, entries=ENTRIES)
    scene = tf.nest.map_structure(tf.constant, full_yard(rng, 1, sensor))
    pasted = (tf.function(paste) if traced else paste)(scene, np.int64([0, 1]))
    assert len(pasted["boxes"]) > 3
    check_entries(pasted)


def test_pasted_normals_stay_at_right_angles_to_their_surface(rng):
    scene = make_yard(rng, 2)
    normals = rng.normal(size=scene["points"].shape)
    scene["normals"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    scene["along"] = np.cross(normals, [1, 2, 3])
    pasted = A.Paste([scene], entries={"along": "point vectors"})(scene, (0, 0))
    assert len(pasted["boxes"]) > 2
    np.testing.assert_allclose(np.sum(pasted["normals"] * pasted["along"], 1), 0, atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(pasted["normals"], axis=1), 1)


def test_mixed_scenes_bring_their_entries_to_one_sensor(rng):
    first, second = full_yard(rng, 1, ON_A_MAP), full_yard(rng, 1, 2 * ON_A_MAP)
    scenes = tf.data.Dataset.from_tensors(first).concatenate(tf.data.Dataset.from_tensors(second))
    _, mixed = A.mix(scenes, 1, entries=ENTRIES)
    for name in ("points", "centre", "path"):
        assert_close(mixed[name], np.concatenate([second[name], first[name] + ON_A_MAP]))
    assert_equal(mixed["velocity"], np.concatenate([second["velocity"], first["velocity"]]))
    assert_equal(mixed["pose"], np.eye(3))


@pytest.mark.parametrize("name", ["flip", "turn", "scale", "paste"])
def test_a_map_gives_what_the_origin_does_or_is_refused(rng, name):
    near = make_yard(rng, 2)
    steps = {"flip": A.Flip("x", 1), "turn": A.Turn(), "scale": A.Scale(), "paste": A.Paste([near])}
    far = near | {"points": near["points"] + ON_A_MAP}
    far["boxes"] = near["boxes"] + np.pad(ON_A_MAP, (0, 4))
    moved = steps[name](far | {"sensor": ON_A_MAP}, (0, 0))["points"] - ON_A_MAP
    np.testing.assert_allclose(moved, steps[name](near, (0, 0))["points"], atol=1e-7)
    far["points"][:2] = [[0], [np.nan]]
    with pytest.raises(BAD_INPUT, match=r"`sensor`.*`center`"):
        steps[name](far, (0, 0))


def test_a_sweep_in_millimetres_is_not_taken_for_a_map(rng):
    points = make_yard(rng, 2)["points"] * 1000
    assert_equal(A.Flip("y", 1)({"points": points}, (0, 0))["points"], points * [1, -1, 1])


def test_without_boxes_a_velocity_is_the_points():
    scene = {"points": [[0, 1, 0], [5, 1, 0]], "velocity": [[0, 1, 2], [5, 1, 2]]}
    moved = A.Crop(1)(A.Flip("y", 1)(scene, (0, 0)), (0, 0))
    assert_equal(moved["velocity"], [[moved["points"][0, 0], -1, 2]])


def test_what_a_step_cannot_carry_is_refused_by_name(rng):
    scene = make_yard(rng, 2)
    paste, flow = A.Paste([scene]), {"flow": scene["points"]}
    for step, more, message in [
        (A.Turn(), flow, "`flow`.*`entries`"),
        (A.Crop(5, center=True), flow, "`flow`.*`entries`"),
        (A.Flip(), {"gravity": [0, 0, 9.8]}, "`gravity`.*`entries`"),
        (A.Flip(), {"velocity": np.ones((2, 4))}, "`velocity` must end with"),
        (A.Crop(5), {"velocity": scene["points"]}, "`velocity` must have a row for each box"),
        (paste, {"ids": [4, 5]}, "`ids`.*`entries`"),
        (paste, {"velocity": np.ones((2, 2))}, "`velocity`, so each pasted object needs it"),
    ]:
        with pytest.raises(BAD_INPUT, match=message):
            step(scene | more, (0, 0))
    with pytest.raises(BAD_INPUT, match="`ids` has a row for each point, and also for each box"):
        A.Crop(1)({"points": np.eye(3), "boxes": np.ones((3, 7)), "ids": [1, 2, 3]}, (0, 0))
    with pytest.raises(ValueError, match="gives it 'vector'"):
        A.Turn(entries={"flow": "vector"})


PASTE_A_CROWD = """
import numpy as np, tf_sparse_ops as tso
from tests.helpers import process_bytes

rng = np.random.default_rng(0)
boxes = np.tile([0, 0, -1, 4, 2, 2, 0.0], (300, 1))
boxes[:, :2] = rng.uniform(-250, 250, (300, 2))
ground = rng.uniform([-300, -300, -2], [300, 300, -2], (150_000, 3))
cars = boxes[:, None, :3] + rng.uniform(-1, 1, (300, 500, 3))
points = np.concatenate([ground, *cars])
scene = {"points": points, "features": points[:, :1], "boxes": boxes, "classes": [0] * 300}
tso.augment.Paste([scene], 1)(scene | {"boxes": [], "classes": []}, (0, 0))
before = process_bytes("VmHWM")
pasted = tso.augment.Paste([scene], 300)(scene, (0, 0))
print(len(pasted["boxes"]), process_bytes("VmHWM") - before)
"""


def test_pasting_holds_no_table_of_all_boxes_and_points():
    """One of the boxes and their points would take 1 GB, and one of boxes and ground 0.3 GB."""
    boxes, growth = map(int, run_forked("-c", PASTE_A_CROWD).split())
    assert boxes > 500
    assert growth < 150e6
