"""Pairs of rotated boxes whose edges are collinear, nearly so, or only touch."""

import numpy as np

from tests.rotated_reference import random_rotated


def awkward_pairs(rng, count, origin=(0, 0)):
    """Two arrays `[count, 5]`. The second box is the first, changed in a few of these ways."""
    first = random_rotated(rng, count, columns=5)
    first[::3, 4] = rng.integers(-4, 5, len(first[::3])) * np.pi / 2
    first[::5, 2:4] *= 10.0 ** rng.integers(-2, 2, (len(first[::5]), 2))
    first[:, :2] += origin
    second = first.copy()

    def sometimes(values):
        return values * (rng.random(count) < 0.3)

    # Slid along its own axes, by a share of its size or by all of it.
    ahead, left = (first[:, c] * sometimes(rng.choice([-1, -0.5, 0.3, 1], count)) for c in (2, 3))
    step = (ahead + 1j * left) * np.exp(1j * first[:, 4])
    second[:, :2] += np.column_stack([step.real, step.imag])
    second[:, 2] *= 1 + sometimes(rng.choice([-0.5, 1e-9, 1], count))
    # Described from another side.
    quarter_turns = sometimes(rng.integers(1, 5, count))
    second[:, 4] += quarter_turns * np.pi / 2
    second[:, 2:4] = np.where(quarter_turns[:, None] % 2, second[:, [3, 2]], second[:, 2:4])
    second[:, 4] += sometimes(10.0 ** rng.integers(-16, -2, count))
    return first, second
