"""The published networks' ops in plain NumPy. It shares no code with the package."""

import collections
import itertools
import math

import numpy as np


def corners(coords, samples, scaled, normalize=False):
    """Rows and weights `[P, 2^D]`, for positions in which sites lie at whole numbers."""
    row_of = {tuple(coord): row for row, coord in enumerate(coords.tolist())}
    steps = list(itertools.product((0, 1), repeat=scaled.shape[1]))
    rows, weights = np.full((len(scaled), len(steps)), -1), np.zeros((len(scaled), len(steps)))
    for point in np.flatnonzero(np.isfinite(scaled).all(1)):
        for corner, step in enumerate(steps):
            cell = np.floor(scaled[point]) + step
            rows[point, corner] = row_of.get((samples[point], *cell), -1)
            if rows[point, corner] >= 0:
                weights[point, corner] = np.prod(1 - np.abs(scaled[point] - cell))
    totals = weights.sum(1, keepdims=True)
    return rows, weights / np.where(totals > 0, totals, 1) if normalize else weights


def blend(features, rows, weights):
    padded = np.pad(features.astype(np.float64), [(0, 1), (0, 0)])
    return np.einsum("pk,pkc->pc", weights, padded[rows])


def mode_points(values, site, sites):
    """`[sites, C]`: the first point with each channel's mode, or -1."""
    winners = np.full((sites, values.shape[1]), -1)
    for row, channel in np.ndindex(winners.shape):
        points = np.flatnonzero(site == row)
        keys = [(np.isnan(v), 0 if np.isnan(v) else v) for v in values[points, channel].tolist()]
        counts = collections.Counter(keys)
        if keys:
            winners[row, channel] = points[keys.index(min(keys, key=lambda k: (-counts[k], k)))]
    return winners


def curve_code(coord, curve, depth):
    sample, *x = map(int, coord)
    if curve.endswith("trans"):
        x[:2] = x[:2][::-1]
    for bit in range(depth - 1, 0, -1) if "hilbert" in curve else ():
        for axis in range(len(x)):
            lows = x[0] % 2**bit, x[axis] % 2**bit
            if x[axis] >> bit & 1:
                x[0] += 2**bit - 1 - 2 * lows[0]
            else:
                x[0] += lows[1] - lows[0]
                x[axis] += lows[0] - lows[1]
    digits = [value >> bit & 1 for bit in reversed(range(depth)) for value in x]
    if "hilbert" in curve:
        digits = list(itertools.accumulate(digits, lambda a, b: a ^ b))
    for digit in digits:
        sample = 2 * sample + digit
    return sample


def attention(qkv, samples, codes, heads, patch_size, upstream):
    """The output, and its gradient to `qkv`."""
    count, depth = len(qkv), qkv.shape[1] // 3 // heads
    q, k, v = qkv.astype(np.float64).reshape(count, 3, heads, depth).transpose(1, 2, 0, 3)
    upstream = upstream.astype(np.float64).reshape(count, heads, depth).transpose(1, 0, 2)
    output, grad = np.zeros_like(q), np.zeros((3, *q.shape))
    for sample in np.unique(samples):
        rows = np.flatnonzero(samples == sample)
        rows = rows[np.argsort(codes[rows])]
        for start in range(0, len(rows), patch_size):
            own, seen = rows[start : start + patch_size], rows[: start + patch_size][-patch_size:]
            scores = q[:, own] @ k[:, seen].mT / np.sqrt(depth)
            weights = np.exp(scores - scores.max(-1, keepdims=True))
            weights /= weights.sum(-1, keepdims=True)
            output[:, own] = weights @ v[:, seen]
            slopes = upstream[:, own] @ v[:, seen].mT
            slopes = weights * (slopes - (weights * slopes).sum(-1, keepdims=True)) / np.sqrt(depth)
            grad[0][:, own] += slopes @ k[:, seen]
            grad[1][:, seen] += slopes.mT @ q[:, own]
            grad[2][:, seen] += weights.mT @ upstream[:, own]
    output = output.transpose(1, 0, 2).reshape(count, heads * depth)
    return output, grad.transpose(2, 0, 1, 3).reshape(qkv.shape)


def rotary(qkv, positions, heads, base, inverse=False):
    """Turns the queries and keys, as complex numbers."""
    count, axes = positions.shape
    parts = qkv.astype(np.float64).reshape(
        count, 3, heads, axes, 2, qkv.shape[1] // 6 // heads // axes
    )
    pairs = parts.shape[-1]
    angles = positions[:, None, None, :, None] / base ** (np.arange(pairs) / pairs)
    turned = (parts[..., 0, :] + 1j * parts[..., 1, :]) * np.exp((-1j if inverse else 1j) * angles)
    parts[:, :2] = np.stack([turned.real, turned.imag], -2)[:, :2]
    return parts.reshape(qkv.shape)


def layer_norm(x, scale, offset, epsilon, upstream):
    """The output, and its gradients to `x`, `scale` and `offset`."""
    x, upstream = x.astype(np.float64), upstream.astype(np.float64)
    centered, deviation = x - x.mean(1, keepdims=True), np.sqrt(x.var(1, keepdims=True) + epsilon)
    normalized, scaled = centered / deviation, upstream * scale
    to_variance = -(scaled * centered).sum(1, keepdims=True) / deviation**3 / 2
    to_centered = scaled / deviation + to_variance * 2 * centered / x.shape[1]
    to_x = to_centered - to_centered.mean(1, keepdims=True)
    return normalized * scale + offset, to_x, (upstream * normalized).sum(0), upstream.sum(0)


def gelu(x):
    """Its values, and its slopes."""
    x = x.astype(np.float64)
    distribution = np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2
    return x * distribution, distribution + x * np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)
