"""pykdtree, napf, SciPy and fpsample. Each call also builds the tree."""

import fpsample
import napf
import pykdtree.kdtree
import scipy.spatial

from benchmarks.processes import THREADS
from benchmarks.search_clouds import NEIGHBORS, cloud


def pykdtree_knn(scan):
    points = cloud(scan)
    return lambda: pykdtree.kdtree.KDTree(points).query(points, NEIGHBORS)


def napf_knn(scan):
    points = cloud(scan)
    return lambda: napf.KDT(points, nthread=THREADS).knn_search(points, NEIGHBORS, THREADS)


def scipy_knn(scan):
    points = cloud(scan)
    # This tree is the quicker to build, and as quick to search.
    options = {"balanced_tree": False, "compact_nodes": False}
    return lambda: scipy.spatial.KDTree(points, **options).query(points, NEIGHBORS, workers=THREADS)


def farthest(scan, height):
    points = cloud(scan)
    return lambda: fpsample.bucket_fps_kdline_sampling(points, len(points) // 4, height, 0)
