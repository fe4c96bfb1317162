import csv
import importlib
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from examples import kitti
from tests.helpers import ONE_THREAD, ROOT, assert_equal, data_path, needs_data, run_forked

CAR = "Car 0.00 0 0.1 1 2 3 4 1.5 2.0 4.0 3.0 1.75 20.0 -1.5707963"
CALIBRATION = "R0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 0\n\n"


def write_frame(folder, labels, calibration=CALIBRATION):
    """Twenty points are on the car, and the last is outside the camera's view."""
    sweep = np.float32([[20, -3, -1, 0.5]] * 20 + [[-5, 0, 0, 0]])
    files = {
        "velodyne/0.bin": sweep.tobytes(),
        "label_2/0.txt": labels.encode(),
        "calib/0.txt": calibration.encode(),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("labels", [CAR, f"\ufeff{CAR} 0.9\r\n\r\n", CAR.replace(" ", "\t ")])
def test_a_frame_as_other_tools_write_it(tmp_path, labels):
    write_frame(tmp_path, labels)
    [scene] = kitti.read_folder(tmp_path)
    np.testing.assert_allclose(scene["boxes"], [[20, -3, -1, 4, 2, 1.5, 0]], atol=1e-6)
    assert_equal(scene["ignored"], [False])
    assert len(scene["points"]) == 20


def test_a_frame_with_no_object(tmp_path):
    write_frame(tmp_path, "")
    assert kitti.read_folder(tmp_path)[0]["boxes"].shape == (0, 7)


@pytest.mark.parametrize(
    ("labels", "calibration", "message"),
    [
        (CAR.replace("Car", "Bus"), CALIBRATION, "0.txt, line 1, starts with 'Bus'"),
        (CAR.replace(".", ","), CALIBRATION, "0.txt, line 1, must have numbers"),
        (f"{CAR}\n{CAR[:30]}", CALIBRATION, "0.txt, line 2, must have 14 finite numbers"),
        (CAR, "P0: 1", "0.txt has no line for R0_rect"),
    ],
)
def test_a_bad_file_is_named(tmp_path, labels, calibration, message):
    write_frame(tmp_path, labels, calibration)
    with pytest.raises(ValueError, match=message):
        kitti.read_folder(tmp_path)


@needs_data
@pytest.mark.parametrize("part", ["train", "val"])
def test_kitti_boxes_are_the_recorded_ones(part):
    folder = data_path("kitti") / part
    with open(folder / "boxes_lidar.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["class"] not in kitti.OTHERS]
    expected = np.float64(
        [[row[name] for name in ("x", "y", "z", "dx", "dy", "dz", "yaw")] for row in rows]
    )
    boxes = np.concatenate([scene["boxes"] for scene in kitti.read_folder(folder)])
    np.testing.assert_allclose(boxes[:, :6], expected[:, :6], atol=1e-4)
    np.testing.assert_allclose(np.exp(1j * boxes[:, 6]), np.exp(1j * expected[:, 6]), atol=1e-5)


@pytest.mark.slow
def test_it_learns_its_own_streets_and_serves(tmp_path, monkeypatch):
    printed = run_forked("examples/detect.py", "--out", tmp_path, **ONE_THREAD)
    assert float(re.search(r"^Car +(\S+)", printed, re.MULTILINE)[1]) > 0.7
    assert (tmp_path / "detections.png").read_bytes().startswith(b"\x89PNG")
    loaded = tf.saved_model.load(tmp_path / "saved_model")
    found = loaded.serve([np.zeros((2, 5, 3), np.float32), np.zeros((2, 5, 1), np.float32)])
    assert found["boxes"].shape == (2, 200, 7)

    # In int8, it loses at most 0.02 of its precision.
    monkeypatch.syspath_prepend(ROOT / "examples")
    streets = [importlib.import_module("streets").make_street(seed) for seed in range(25, 50)]
    inputs = [[street["points"][None], street["features"][None]] for street in streets]
    model, precisions = keras.saving.load_model(tmp_path / "detector.keras", compile=False), []
    for detector in (model, tso.quantize(model, inputs[:5])):
        metric = tso.metrics.AveragePrecision(model.classes, 0.5)
        for street, pair in zip(streets[5:], inputs[5:], strict=True):
            labels = {name: street[name][None] for name in ("boxes", "classes", "ignored")}
            metric.update_state(labels, detector(pair))
        precisions.append(float(metric.per_class()[0]))
    assert precisions[1] >= precisions[0] - 0.02 > 0.6
