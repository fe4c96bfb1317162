"""Makes up aerial scans, so that the demo needs no download. It writes them as LAZ files."""

import argparse
from pathlib import Path

import numpy as np

import tf_sparse_ops as tso

GROUND, BUILDING, TREE = range(3)
LAS_CLASSES = np.array([2, 6, 5])  # The standard codes of those three.
SIDE = 120.0  # metres
MAP_ORIGIN = (512_000.0, 5_400_000.0, 300.0)


def make_scene(seed: int, count: int = 14_000) -> dict[str, np.ndarray]:
    """`points` and `labels`: hills with houses and trees, in map coordinates."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 0.04, (2, 4)), rng.uniform(0, 2 * np.pi, 4)

    def ground(xy: np.ndarray) -> np.ndarray:
        return 2 * np.sin(xy @ waves + phases).sum(-1)

    xy = rng.uniform(0, SIDE, (count, 2))
    z, label = ground(xy), np.full(count, GROUND)
    for centre in rng.uniform(0, SIDE, (40, 2)):
        radius, height = rng.uniform(2, 6), rng.uniform(5, 15)
        reach = np.linalg.norm(xy - centre, axis=1) / radius
        hit = (reach < 1) & (rng.random(count) < 0.8)  # Some pulses pass through the leaves.
        crown = 1 - 0.4 * reach[hit] ** 2  # A dome, as a share of the tree's height.
        depth_in_leaves = 0.3 * rng.random(hit.sum())
        z[hit] = ground(centre) + height * (crown - depth_in_leaves)
        label[hit] = TREE
    for centre in rng.uniform(0, SIDE, (12, 2)):
        half_size, angle = rng.uniform(4, 11, 2), rng.uniform(0, np.pi)
        local = np.abs((xy - centre) @ turn(angle)[:2, :2])
        hit = np.all(local < half_size, axis=1)
        ridge_height, roof_slope = rng.uniform(8, 14), rng.uniform(0, 0.4)
        z[hit] = ground(centre) + ridge_height - roof_slope * local[hit, 0]
        label[hit] = BUILDING
    points = np.column_stack([xy, z + rng.normal(0, 0.05, count)]) + MAP_ORIGIN
    return {"points": points, "labels": label}


def turn(angle: float) -> np.ndarray:
    """The matrix that turns rows of x, y, z about the vertical."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="gets the folders train and test")
    out = parser.parse_args().out
    for folder, seeds in (("train", range(8)), ("test", range(8, 10))):
        (out / folder).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            scene = make_scene(seed)
            points = scene["points"] + [2 * SIDE * seed, 0, 0]  # Each has its own place on the map.
            cloud = {"points": points, "classification": LAS_CLASSES[scene["labels"]]}
            tso.io.write(out / folder / f"scene{seed}.laz", cloud)


if __name__ == "__main__":
    main()
