"""This package on rotated boxes. Calls are eager and in float64, as the peers' are."""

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
