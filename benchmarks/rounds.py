"""Lets contenders take turns on a noisy machine.

A round gives each contender one turn, in shuffled order, so that a slow spell or a warm cache
favours none of them. Ratios are then taken within each round.
"""

import random
from collections.abc import Callable, Sequence

import numpy as np

# A round was disturbed if some contender took this many times as long as in its best turn.
DISTURBED = 1.25


def timed_rounds(
    take_turn: Callable[[str], float], names: Sequence[str], count: int, rng: random.Random
) -> dict[str, np.ndarray]:
    """Each contender's times in the same `count` rounds.

    Disturbed rounds are repeated, `count` times in all at most. If that is not enough, the least
    disturbed ones are kept, and the spread shows it.
    """
    rounds: list[list[float]] = []
    while len(rounds) < 2 * count and np.sum(_slowdowns(rounds) < DISTURBED) < count:
        times = {name: take_turn(name) for name in rng.sample(names, len(names))}
        rounds.append([times[name] for name in names])
    kept = np.sort(np.argsort(_slowdowns(rounds), kind="stable")[:count])
    return dict(zip(names, np.array(rounds)[kept].T, strict=True))


def _slowdowns(rounds: list[list[float]]) -> np.ndarray:
    """For each round, the most that any contender fell behind its own best."""
    if not rounds:
        return np.zeros(0)
    return np.max(rounds / np.min(rounds, axis=0), axis=1)
