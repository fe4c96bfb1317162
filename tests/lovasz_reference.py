"""The Lovász loss in NumPy, for the tests of both devices."""

import numpy as np

SIZES = [(1, 1), (5, 3), (128, 2), (700, 6)]  # Points and classes.


def random_case(rng, points, classes, dtype):
    """Full of ties, with an absent class, and with NaN at points of weight 0."""
    probabilities = np.where(
        rng.random((points, classes)) < 0.5,
        rng.integers(-1, 66, (points, classes)) / 64,
        rng.random((points, classes)),
    )
    labels, weights = rng.integers(0, max(classes - 1, 1), points), rng.integers(0, 4, points) / 2
    weights[0] = 1
    probabilities[weights == 0] = np.nan
    return probabilities.astype(dtype), labels, weights.astype(dtype)


def lovasz(probabilities, labels, weights):
    """The loss, and its slopes."""
    rows, losses = np.flatnonzero(weights), []
    slopes = np.zeros(probabilities.shape)
    for label in np.unique(labels[rows]):
        own = probabilities[rows, label]
        errors = np.where(labels[rows] == label, 1 - own, own)
        order = np.argsort(-errors, kind="stable")
        truth, sizes = labels[rows[order]] == label, weights[rows[order]].astype(np.longdouble)
        total = sizes[truth].sum()
        iou = (total - np.cumsum(sizes * truth)) / (total + np.cumsum(sizes * ~truth))
        costs = -np.diff(iou, prepend=1)
        losses.append(costs @ errors[order])
        slopes[rows[order], label] = np.where(truth, -costs, costs)
    return float(np.mean(losses)), slopes / len(losses)
