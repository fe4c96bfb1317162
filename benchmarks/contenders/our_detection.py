"""This package on rotated boxes. Calls are eager and in float64, as the peers' are."""

import importlib
import os
import sys

import keras
import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads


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
    """Of the example's saved model, calibrated on its training frames."""
    sys.path.append(os.fspath(example.parent))
    detect = importlib.import_module(example.stem)
    training, testing = (detect.read_folder(workloads.kitti_path(x)) for x in ("train", "val"))
    model = keras.saving.load_model(path, compile=False)
    detect.print_precision(tso.quantize(model, map(detect.inputs_of, training)), testing)
    sys.stdout.flush()
