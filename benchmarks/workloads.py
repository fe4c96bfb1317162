"""The scans and the network that every library is timed on, and their useful arithmetic."""

import functools
import itertools
import os
from pathlib import Path

import numpy as np

VOXEL_SIZES = {
    "lidar_kitti_000000": 0.05,
    "indoor_pcl_kinect1": 0.02,
    "lidar_gicp_source": 0.05,
    "indoor_pcl_room1": 0.02,
}
# 1,000 points of the first scan: those nearest one of them, and a sample of the whole.
SMALL_CLOUDS = ("1,000 neighbours", "1,000 scattered")
UNET_CHANNELS = (32, 64, 96, 128, 160)
UNET_INPUTS = 4
UNET_CLASSES = 20
# OpenPCDet's settings for KITTI.
KITTI_VOXEL = (0.05, 0.05, 0.1)
KITTI_BOUNDS = ((0, -40, -3), (70.4, 40, 1))


def available_scans(count: int | None = None) -> list[str]:
    if not os.environ.get("TFSO_REFERENCE_DATA"):
        print("\nSkipped the real scans: TFSO_REFERENCE_DATA is not set.")
        return []
    return list(VOXEL_SIZES)[:count]


def data_folder() -> Path:
    return Path(os.environ["TFSO_REFERENCE_DATA"])


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def voxel_size(scan: str) -> float:
    return 0.05 if scan in SMALL_CLOUDS else VOXEL_SIZES[scan]


def points(scan: str) -> np.ndarray:
    if scan in SMALL_CLOUDS:
        whole = points("lidar_kitti_000000")
        distances = np.linalg.norm(whole - whole[len(whole) // 2], axis=1)
        order = distances if scan == SMALL_CLOUDS[0] else random(len(whole))
        return whole[np.argsort(order)[:1000]]
    return np.load(data_folder() / "scans" / f"{scan}.npy")[:, :3].copy()


def labels(scan: str) -> np.ndarray:
    return np.random.default_rng(0).integers(0, UNET_CLASSES, len(points(scan)))


@functools.cache
def voxels(scan: str) -> np.ndarray:
    return np.unique(
        np.floor(points(scan).astype(np.float64) / voxel_size(scan)).astype(np.int64), axis=0
    )


def grid(scan: str, channels: int, shift: int = 0) -> dict[str, np.ndarray]:
    """One bounded sample. Two with different shifts share about half of their sites."""
    # An even origin keeps the same sites together in each window of stride 2.
    origin = voxels(scan).min(0) // 2 * 2
    sites = voxels(scan) - origin
    extent = sites.max(0) // 2 * 2 + 4  # Even, and with room for the shift.
    sites[1::2] += shift
    sites = np.unique(sites, axis=0)
    return _grid(sites, extent, channels)


def top_view(scan: str, channels: int) -> dict[str, np.ndarray]:
    """The scan from above at four times the voxel size, small enough to be dense."""
    sites = np.unique((voxels(scan) - voxels(scan).min(0))[:, :2] // 4, axis=0)
    return _grid(sites, sites.max(0) + 1, channels)


def _grid(sites: np.ndarray, extent: np.ndarray, channels: int) -> dict[str, np.ndarray]:
    return {
        "features": random(len(sites), channels),
        "coords": np.pad(sites, [(0, 0), (1, 0)]),
        "shape": np.array([1, *extent], np.int32),
    }


def neighbour_pairs(sites: np.ndarray, size: int = 3) -> list[tuple[np.ndarray, np.ndarray]]:
    """Input and output rows for each tap of a submanifold convolution on sorted sites."""
    pitch = np.array([2**40, 2**20, 1])
    keys = (sites - sites.min(0) + size) @ pitch
    pairs = []
    for offset in itertools.product(range(-(size // 2), size // 2 + 1), repeat=3):
        wanted = keys + np.dot(offset, pitch)
        rows = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = keys[rows] == wanted
        pairs.append((rows[found], np.flatnonzero(found)))
    return pairs


def conv_flops(sites: np.ndarray, inputs: int, outputs: int, size: int = 3) -> int:
    return 2 * sum(len(rows) for rows, _ in neighbour_pairs(sites, size)) * inputs * outputs


def unet_flops(scan: str, residual: bool = False) -> int:
    """Of the convolutions and the head in one forward pass."""
    sites, inputs = voxels(scan), UNET_INPUTS
    total = 2 * len(sites) * UNET_CHANNELS[0] * UNET_CLASSES
    for width, coarser in itertools.zip_longest(UNET_CHANNELS, UNET_CHANNELS[1:]):
        total += conv_flops(sites, inputs, width) + conv_flops(sites, width, width)
        if residual:  # Each block has a second convolution, and a shortcut if its width changes.
            total += (4 if coarser else 2) * conv_flops(sites, width, width)
            shortcut_inputs = (inputs if inputs != width else 0) + (2 * width if coarser else 0)
            total += 2 * len(sites) * shortcut_inputs * width
        if coarser:
            # The decoder's two convolutions. The first also reads the skip connection.
            total += conv_flops(sites, 2 * width, width) + conv_flops(sites, width, width)
            # On the way down and on the way up, each fine site meets one coarse site.
            total += 2 * 2 * len(sites) * width * coarser
            sites, inputs = np.unique(sites // 2, axis=0), coarser
    return total


def boxes(count: int) -> np.ndarray:
    corner, size = np.abs(random(2, count, 2))
    return np.concatenate([corner, corner + size], 1) * 100


def car_boxes(count: int, cars: int, seed: int) -> np.ndarray:
    """Footprints as a detector proposes them: scattered around the cars of one street."""
    street = np.random.default_rng(0).uniform(
        [0, -40, 3.5, 1.5, -np.pi], [70, 40, 4.5, 1.9, np.pi], (cars, 5)
    )
    rng = np.random.default_rng(seed)
    return street[rng.integers(0, cars, count)] + rng.normal(
        0, [0.3, 0.3, 0.2, 0.1, 0.1], (count, 5)
    )


def scores(count: int) -> np.ndarray:
    return np.random.default_rng(count).uniform(0.1, 1, count)


def kitti_path(name: str) -> Path:
    return Path(os.environ["TFSO_REFERENCE_DATA"]) / "kitti" / name


def whole_sweep() -> np.ndarray:
    """x, y, z and reflectance, all round the sensor, from a street full of cars."""
    return np.fromfile(kitti_path("val/velodyne/000000.bin"), np.float32).reshape(-1, 4)
