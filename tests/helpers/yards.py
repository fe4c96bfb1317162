"""Small labelled scenes that a detector learns in seconds."""

import numpy as np

SIZES = np.array([[4, 2, 1.5], [3, 1.2, 2]])
BOUNDS = ([0, -12, -3], [24, 12, 1])


def make_yard(rng, count, points_on_each=150, *, marks_heading=False):
    """Flat ground at z = -2, and up to four objects that are full of points.

    They head roughly along y, either way, and only the feature tells which. That is 0 on the
    ground. On an object it is one more than the class, negated at the back. With `marks_heading`,
    which is quicker to learn, it is instead negated on all of an object that heads toward -y.
    """
    ground = np.column_stack([rng.uniform([4, -10], [24, 10], (800, 2)), np.full(800, -2.02)])
    places = rng.permutation([[9, -5], [9, 5], [18, -5], [18, 5]])[:count]
    classes = rng.integers(0, 2, count)
    sizes = SIZES[classes]
    centres = np.column_stack([places + rng.uniform(-1, 1, (count, 2)), sizes[:, 2] / 2 - 2])
    yaws = rng.choice([-np.pi / 2, np.pi / 2], count) + rng.uniform(-0.4, 0.4, count)

    local = rng.uniform(-0.49, 0.49, (count, points_on_each, 3)) * sizes[:, None]
    flat = (local[..., :2] @ [1, 1j]) * np.exp(1j * yaws)[:, None]
    points = np.stack([flat.real, flat.imag, local[..., 2]], -1) + centres[:, None]
    sides = np.broadcast_to(yaws[:, None], flat.shape) if marks_heading else local[..., 0]
    marks = np.sign(sides) * (1 + classes[:, None])
    return {
        "points": np.concatenate([ground, points.reshape(-1, 3)]),
        "features": np.float32([*np.zeros(800), *marks.ravel()])[:, None],
        "boxes": np.column_stack([centres, sizes, yaws]),
        "classes": classes,
    }


def padded_batch(scenes):
    """The inputs and the labels. Points are padded with NaN, and all else with zeros."""

    def stacked(name):
        longest = max(len(scene[name]) for scene in scenes)
        first = scenes[0][name]
        batch = np.full(
            (len(scenes), longest, *first.shape[1:]), np.nan if name == "points" else 0, first.dtype
        )
        for row, scene in zip(batch, scenes, strict=True):
            row[: len(scene[name])] = scene[name]
        return batch

    inputs = [stacked("points").astype(np.float32), stacked("features")]
    return inputs, {"boxes": stacked("boxes"), "classes": stacked("classes")}
