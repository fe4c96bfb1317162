"""Attention within patches, beside PyTorch's `scaled_dot_product_attention`."""

import numpy as np
import tfso_gpu as gpu
import torch
from arrays import get, put

from bench.timing import TYPES, leaf, microseconds, passes, require_agreement
from benchmarks import workloads
from benchmarks.tables import Table, duration, ratio

PATCHES, HEADS, PATCH_SIZE = (2, 1, 32) if gpu.emulated else (80, 4, 1024)


def _times(depth, dtype):
    """PyTorch is given whole patches in order. Our times include bringing the rows into order."""
    sites = PATCHES * PATCH_SIZE
    qkv = workloads.random(sites, 3 * HEADS * depth).astype(dtype)
    order = np.random.default_rng(0).permutation(sites)
    coords = np.zeros((sites, 4), np.int64)
    ours = gpu.Attention(put(qkv), put(coords), put(order), HEADS, PATCH_SIZE, True)
    results = ours.forward()
    parts = qkv[order].reshape(PATCHES, PATCH_SIZE, 3, HEADS, depth).transpose(2, 0, 3, 1, 4)
    # Its quick kernels take only heads of a multiple of 8.
    leaves = list(map(leaf, np.pad(parts, [(0, 0)] * 4 + [(0, -depth % 8)])))

    def peer():
        return torch.nn.functional.scaled_dot_product_attention(*leaves, scale=depth**-0.5)

    require_agreement(
        get(results[0])[order], peer()[..., :depth].transpose(1, 2).reshape(sites, -1)
    )
    peer_forward, peer_backward = passes(peer, leaves, leaves[0].detach())
    return microseconds(
        forward=ours.forward,
        backward=lambda: ours.backward(results, results[0]),
        peer_forward=peer_forward,
        peer_backward=peer_backward,
    )


def run():
    rows = []
    for label, dtype in TYPES.items():
        for depth in (16, 18, 32, 64):
            times, row = _times(depth, dtype), {"type": label, "head size": depth}
            for name in ("forward", "backward"):
                row[f"{name}, µs"] = duration(times[name])
                row[f"{name}, x PyTorch"] = ratio(times[f"peer_{name}"] / times[name])
            rows.append(row)
    yield Table("GPU attention's speed", rows)
