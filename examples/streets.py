"""Made-up LiDAR sweeps of streets, so that the detection example runs without a download."""

import numpy as np
from kitti import Scene, labelled_scene
from scenes import turn

import tf_sparse_ops as tso

GROUND = -1.7  # Below the sensor, in metres.
CLUTTER = -1

# For each class: how many a street has, their size, and the blocks that they are made of. A block
# is a centre and a size, as shares of the whole. None is the same from the front as from behind.
OBJECTS = [
    (8, (4.0, 1.7, 1.5), [(0, 0, -0.15, 1, 1, 0.5), (-0.12, 0, 0.3, 0.55, 0.85, 0.4)]),
    (4, (0.7, 0.6, 1.75), [(-0.15, 0, 0.2, 0.5, 0.9, 0.6), (0, 0, -0.3, 1, 0.6, 0.4)]),
    (3, (1.8, 0.6, 1.7), [(0, 0, -0.25, 1, 0.3, 0.5), (-0.1, 0, 0.25, 0.3, 1, 0.5)]),
]
# Walls, poles and bushes.
CLUTTER_SIZES = [(8, 0.3, 3)] * 3 + [(0.25, 0.25, 4)] * 5 + [(1.4, 1.4, 0.9)] * 4


def make_street(seed: int) -> Scene:
    rng = np.random.default_rng(seed)
    classes = np.repeat(
        [*range(len(OBJECTS)), CLUTTER], [count for count, _, _ in OBJECTS] + [len(CLUTTER_SIZES)]
    )
    sizes = np.array([OBJECTS[kind][1] for kind in classes if kind != CLUTTER] + CLUTTER_SIZES)
    sizes *= rng.uniform(0.9, 1.1, sizes.shape)
    distance, bearing, yaw = rng.uniform([7, -0.65, -np.pi], [35, 0.65, np.pi], (len(sizes), 3)).T
    centres = [distance * np.cos(bearing), distance * np.sin(bearing), GROUND + sizes[:, 2] / 2]
    boxes = np.column_stack([*centres, sizes, yaw])
    apart = tso.nms(boxes + np.array([0, 0, 0, 1, 1, 0, 0]), rng.random(len(boxes)), 0).numpy()
    boxes, classes = boxes[apart], classes[apart]

    rays = beams()
    depth = np.where(rays[:, 2] < 0, GROUND / rays[:, 2], np.inf)
    for box, kind in zip(boxes, classes, strict=True):
        for block in np.array([(0, 0, 0, 1, 1, 1)] if kind == CLUTTER else OBJECTS[kind][2]):
            depth = np.minimum(depth, depth_of_block(rays, box, block))
    hits = depth < 45
    points = rays[hits] * (depth[hits] + rng.normal(0, 0.02, hits.sum()))[:, None]
    sweep = np.column_stack([points, rng.random(len(points))])
    return labelled_scene(sweep, boxes[classes != CLUTTER], classes[classes != CLUTTER])


def beams() -> np.ndarray:
    """Unit vectors, for 32 lasers that sweep the view ahead."""
    bearing, rise = np.meshgrid(np.linspace(-0.7, 0.7, 360), np.linspace(-0.26, 0.03, 32))
    rays = [np.cos(rise) * np.cos(bearing), np.cos(rise) * np.sin(bearing), np.sin(rise)]
    return np.reshape(rays, (3, -1)).T


def depth_of_block(rays: np.ndarray, box: np.ndarray, block: np.ndarray) -> np.ndarray:
    """How far each ray goes before it hits one block of a box, or infinity."""
    into_box = turn(-box[6])
    centre = box[:3] @ into_box + block[:3] * box[3:6]
    half_size = block[3:] * box[3:6] / 2
    faces = np.array([centre - half_size, centre + half_size])[:, None] / (rays @ into_box)
    enters, leaves = faces.min(0).max(1), faces.max(0).min(1)
    return np.where((enters > 0) & (enters < leaves), enters, np.inf)
