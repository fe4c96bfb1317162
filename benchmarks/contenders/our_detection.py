"""This package on rotated boxes. Calls are eager and in float64, as the peers' are."""

import importlib
import math
import os
import sys

import keras
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads

COPIES = 15


def iou(count, cars):
    first, second = (tf.constant(workloads.car_boxes(count, cars, seed)) for seed in (1, 2))
    return lambda: tso.rotated_overlaps(first, second)


def nms(count, cars, threshold):
    boxes, scores = (
        tf.constant(workloads.car_boxes(count, cars, 1)),
        tf.constant(workloads.scores(count)),
    )
    return lambda: tso.nms(boxes, scores, threshold)


def detector(folder):
    loaded, sweep = tf.saved_model.load(os.fspath(folder)), workloads.whole_sweep()[None]
    inputs = [tf.constant(sweep[..., :3]), tf.constant(sweep[..., 3:])]
    return lambda: loaded.serve(inputs)["boxes"].numpy()


def print_int8_precision(path, example):
    """Of the example's saved model, calibrated on its training frames.

    The test frames hold so few cars that one of them moves the AP by more than int8 does. So both
    models are also scored on many copies of those frames, flipped and turned.
    """
    sys.path.append(os.fspath(example.parent))
    detect = importlib.import_module(example.stem)
    training, testing = (detect.read_folder(workloads.kitti_path(x)) for x in ("train", "val"))
    model = keras.saving.load_model(path, compile=False)
    quantized = tso.quantize(model, map(detect.inputs_of, training))
    moves = [tso.augment.Flip("y"), tso.augment.Turn(math.pi / 8)]
    moved = tso.augment.randomly(detect.as_dataset(testing).repeat(COPIES), moves, seed=1)
    copies = list(moved.as_numpy_iterator())
    for title, detector, scenes in (
        ("In int8", quantized, testing),
        (f"In float32, on {COPIES} moved copies", model, copies),
        (f"In int8, on {COPIES} moved copies", quantized, copies),
    ):
        print(f"{title}:")
        detect.print_precision(detector, scenes)
    sys.stdout.flush()
