"""`knn` and `farthest_points`, in eager calls that also build the tree."""

import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks.search_clouds import NEIGHBORS, cloud


def knn(scan, kind=None):
    points = tf.constant(cloud(scan, kind))
    return lambda: tso.knn(points, NEIGHBORS)


def farthest_points(scan, kind=None):
    points = tf.constant(cloud(scan, kind))
    return lambda: tso.farthest_points(points, points.shape[-2] // 4)
