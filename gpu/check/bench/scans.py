"""The KITTI sweep of the reference data if that is there, or else rings on the ground."""

import functools
import os

import numpy as np
import tfso_gpu as gpu

from benchmarks import workloads

VOXEL_SIZE = 0.05


@functools.cache
def points():
    if os.environ.get("TFSO_REFERENCE_DATA") and not gpu.emulated:
        return workloads.points("lidar_kitti_000000")
    print("These figures are for a made-up sweep.")
    rings, steps = (2, 6) if gpu.emulated else (64, 1800)
    radius, angle = np.meshgrid(np.geomspace(4, 50, rings), np.linspace(0, 2 * np.pi, steps))
    columns = [radius * np.cos(angle), radius * np.sin(angle), np.sin(radius) / 9]
    return np.stack(columns, -1).reshape(-1, 3).astype(np.float32)


@functools.cache
def voxels():
    cells = np.unique(np.floor(points().astype(np.float64) / VOXEL_SIZE).astype(np.int64), axis=0)
    return cells - cells.min(0)


def coords(batch):
    """Of so many copies."""
    return np.vstack([np.insert(voxels(), 0, sample, axis=1) for sample in range(batch)])
