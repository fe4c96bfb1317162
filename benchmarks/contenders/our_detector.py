"""The detector of examples/detect.py, trained on KITTI's frames with the example's own recipe."""

import contextlib
import importlib
import io
import math
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import tf_sparse_ops as tso
from benchmarks import programs, workloads
from benchmarks.tables import number

sys.path.append(str(Path(__file__).parents[2] / "examples"))
detect = importlib.import_module("detect")

COPIES = 15
CAR = detect.CLASSES.index("Car")


def _frames(part):
    return detect.read_folder(workloads.kitti_path(part))


def _trained(frames):
    with contextlib.redirect_stdout(io.StringIO()):
        return detect.trained_detector(frames, detect.STEPS, seed=0)


def _detections(model, frames):
    """For each frame, its labels and what the model finds."""
    batches = detect.in_batches(detect.as_dataset(frames))
    return [tf.nest.map_structure(np.asarray, (labels, model(x))) for x, labels in batches]


def _precision(detections):
    cars = sum(np.sum((labels["classes"] == CAR) & ~labels["ignored"]) for labels, _ in detections)
    row = {"cars": int(cars)}
    for view in ("bird's-eye", "3-D"):
        for iou in (0.5, 0.7):
            metric = tso.metrics.AveragePrecision(len(detect.CLASSES), iou, volumes=view == "3-D")
            for labels, found in detections:
                metric.update_state(labels, found)
            row[f"{view} AP at {iou}"] = number(float(metric.per_class()[CAR]))
    return row


def train(folder):
    """Saves a model of all the training frames. Returns the training's seconds."""
    start = time.perf_counter()
    model = _trained(_frames("train"))
    seconds = time.perf_counter() - start
    model.save(Path(folder, "detector.keras"))
    return seconds


def scores(folder):
    """Of the saved model on the tuning frames, also in int8.

    Those hold so few cars that one of them moves the AP by more than int8 does. So both models are
    also scored on many copies of the frames, flipped and turned.
    """
    model, frames = keras.saving.load_model(Path(folder, "detector.keras")), _frames("val")
    models = {
        "float32": model,
        "int8": tso.quantize(model, map(detect.inputs_of, _frames("train"))),
    }
    moves = [tso.augment.Flip("y"), tso.augment.Turn(math.pi / 8)]
    moved = tso.augment.randomly(detect.as_dataset(frames).repeat(COPIES), moves, seed=1)
    sets = {"tuning frames": frames, "their copies": list(moved.as_numpy_iterator())}
    return [
        {"frames": name, "model": kind, **_precision(_detections(detector, scenes))}
        for name, scenes in sets.items()
        for kind, detector in models.items()
    ]


def held_out(fold, folds):
    """The detections in one fold of the training frames, by a model that never saw that fold."""
    frames = _frames("train")
    others = [frame for index, frame in enumerate(frames) if index % folds != fold]
    return _detections(_trained(others), frames[fold::folds])


def fold_scores(folds):
    rows = [{"fold": str(index), **_precision(fold)} for index, fold in enumerate(folds, 1)]
    return [*rows, {"fold": "all", **_precision([frame for fold in folds for frame in fold])}]


def _sweep():
    sweep = workloads.whole_sweep()[None]
    return [sweep[..., :3].copy(), sweep[..., 3:].copy()]


def export(folder):
    """In all three ways. Returns the arguments of `onnx_runtime.run`."""
    model = keras.saving.load_model(Path(folder, "detector.keras"))
    model.export(Path(folder, "native"), verbose=False)
    tso.export_portable(model, Path(folder, "portable"), verbose=False)
    tso.export_onnx(model, Path(folder, "detector.onnx"))
    return f"{folder}/detector.onnx", tso.library_path("onnxruntime"), _sweep()


def exported(folder, kind):
    loaded, inputs = tf.saved_model.load(Path(folder, kind)), [*map(tf.constant, _sweep())]
    return lambda: loaded.serve(inputs)["boxes"].numpy()


def commands(folder):
    """Builds the program for each runtime, and returns how to run it on the sweep."""
    folder, sweep = Path(folder), workloads.kitti_path("val/velodyne/000000.bin")
    saved = saved_model_pb2.SavedModel.FromString((folder / "native/saved_model.pb").read_bytes())
    serve = saved.meta_graphs[0].signature_def["serve"]
    ends = serve.inputs["points"], serve.inputs["features"], serve.outputs["boxes"]
    paths = tf.sysconfig.get_include(), tf.sysconfig.get_lib()
    return {
        "onnx": (
            programs.build_onnx_detector(folder),
            folder / "detector.onnx",
            tso.library_path("onnxruntime"),
            sweep,
        ),
        "tensorflow": (
            programs.build_tensorflow_detector(folder, *paths),
            folder / "native",
            tso.library_path(),
            sweep,
            *(end.name.partition(":")[0] for end in ends),
        ),
    }
