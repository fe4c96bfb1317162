"""powerboxes and OpenCV. Both take yaw in degrees."""

import cv2
import numpy as np
import powerboxes

from benchmarks import workloads


def _boxes(count, cars, seed):
    return workloads.car_boxes(count, cars, seed) * [1, 1, 1, 1, 180 / np.pi]


def iou(count, cars, parallel):
    first, second = _boxes(count, cars, 1), _boxes(count, cars, 2)
    distance = (
        powerboxes.parallel_rotated_iou_distance if parallel else powerboxes.rotated_iou_distance
    )
    return lambda: distance(first, second)


def powerboxes_nms(count, cars, threshold, with_tree):
    boxes, scores = _boxes(count, cars, 1), workloads.scores(count)
    nms = powerboxes.rtree_rotated_nms if with_tree else powerboxes.rotated_nms
    return lambda: nms(boxes, scores, threshold, 0)


def opencv_nms(count, cars, threshold):
    boxes = [((x, y), (dx, dy), yaw) for x, y, dx, dy, yaw in _boxes(count, cars, 1).tolist()]
    scores = workloads.scores(count).tolist()
    return lambda: cv2.dnn.NMSBoxesRotated(boxes, scores, 0, threshold)
