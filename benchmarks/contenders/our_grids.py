"""This package's pooling and grid operations, eagerly, so that a grid remembers its tables."""

import tensorflow as tf

import tf_sparse_ops as tso
from benchmarks import workloads


def _grid(arrays):
    return tso.from_coords(arrays["coords"], arrays["features"], shape=arrays["shape"])[0]


def operation(name, scan, channels):
    grid, other = (_grid(workloads.grid(scan, channels, shift)) for shift in (0, 1))
    flat = _grid(workloads.top_view(scan, channels))
    coarse, means, keep = tso.max_pool(grid, 2), tso.global_pool(grid), grid["features"][:, 0] > 0
    dense = tso.to_dense(flat) if name == "from_dense" else None
    return {
        "max_pool k2s2": lambda: tso.max_pool(grid, 2),
        # A new `coords` tensor has no remembered table.
        "max_pool k2s2 and its table": lambda: tso.max_pool(
            {**grid, "coords": tf.identity(grid["coords"])}, 2
        ),
        "max_pool k3s2": lambda: tso.max_pool(grid, 3, strides=2),
        "avg_pool k2s2": lambda: tso.avg_pool(grid, 2),
        "unpool k2s2": lambda: tso.unpool(coarse, grid, 2),
        "global mean": lambda: tso.global_pool(grid),
        "global max": lambda: tso.global_pool(grid, reduce="max"),
        "broadcast": lambda: tso.broadcast(means, grid),
        "to_dense": lambda: tso.to_dense(flat),
        "from_dense": lambda: tso.from_dense(dense),
        "prune": lambda: tso.prune(grid, keep),
        "append": lambda: tso.append([grid, other]),
        "match": lambda: tso.match(grid, other),
        "add": lambda: tso.add([grid, other]),
    }[name]
