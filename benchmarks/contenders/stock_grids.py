"""Pooling and grid operations in stock TensorFlow ops, for any batch size.

Each has several forms, and the fastest of them, eager or traced, is the one that is timed. Unless
the name says otherwise, a pooling's indices are ready, as our table is. They check nothing.
"""

import functools
import itertools
import timeit

import numpy as np
import tensorflow as tf

from benchmarks import workloads


def _pairs(coords, extent, size):
    """The input and output rows that stride 2 joins, sorted by output, and the output's count."""
    rows, cells = [], []
    for tap in itertools.product(range(size), repeat=3):
        cell, rest = np.divmod(coords[:, 1:] - tap, 2)
        hit = np.all((rest == 0) & (cell >= 0) & (cell <= (extent - size) // 2), 1)
        rows.append(np.flatnonzero(hit))
        cells.append(cell[hit])
    sites, outputs = np.unique(np.concatenate(cells), axis=0, return_inverse=True)
    order = np.argsort(outputs, kind="stable")
    return np.concatenate(rows)[order].astype(np.int32), outputs[order].astype(np.int32), len(sites)


def _pitches(shape):
    return tf.math.cumprod(tf.cast(shape, tf.int64), exclusive=True, reverse=True)


def _keys(coords, shape):
    return tf.linalg.matvec(coords, _pitches(shape))


def _distinct(coords, shape):
    """The sorted distinct rows, and each given row's place among them."""
    keys, index = tf.unique(_keys(coords, shape))
    order = tf.argsort(keys)
    sites = tf.gather(keys, order)[:, None] // _pitches(shape) % tf.cast(shape, tf.int64)
    return sites, tf.gather(tf.math.invert_permutation(order), index)


def _pool_from_coords(grid):
    sites, parent = _distinct(grid["coords"] // [1, 2, 2, 2], grid["shape"])
    return sites, tf.math.unsorted_segment_max(grid["features"], parent, tf.shape(sites)[0])


def _from_dense(dense, exceeds):
    coords = tf.where(exceeds(dense))
    return coords, tf.gather_nd(dense, coords)


def _prune(grid, keep):
    rows = tf.where(keep)[:, 0]
    return tf.gather(grid["features"], rows), tf.gather(grid["coords"], rows)


def _append(a, b):
    moved = b["coords"] + tf.pad(tf.cast(a["shape"][:1], tf.int64), [[0, 3]])
    return tf.concat([a["features"], b["features"]], 0), tf.concat([a["coords"], moved], 0)


def _match(a, b):
    mine, theirs = (_keys(grid["coords"], grid["shape"]) for grid in (a, b))
    rows = tf.minimum(tf.searchsorted(theirs, mine), tf.size(theirs) - 1)
    return tf.where(tf.gather(theirs, rows) == mine, rows, -1)


def _add(a, b):
    sites, rows = _distinct(tf.concat([a["coords"], b["coords"]], 0), a["shape"])
    first, second = tf.split(rows[:, None], [tf.shape(a["coords"])[0], -1])
    total = tf.scatter_nd(first, a["features"], [tf.shape(sites)[0], a["features"].shape[1]])
    return sites, tf.tensor_scatter_nd_add(total, second, b["features"])


def _as_sparse_rows(grid):
    """The sites as a `SparseTensor`, whose values are their row numbers, counted from 1."""
    rows = tf.range(1, tf.shape(grid["coords"], tf.int64)[0] + 1)
    return tf.SparseTensor(grid["coords"], rows, tf.cast(grid["shape"], tf.int64))


def _add_by_merging(a, b):
    # The sum holds a's row number in its low 32 bits and b's in its high ones, or 0 for no row.
    both = tf.sparse.add(_as_sparse_rows(a), _as_sparse_rows(b) * 2**32)
    first, second = (tf.where(rows > 0) for rows in (both.values % 2**32, both.values // 2**32))
    shape = [tf.size(both.values, tf.int64), a["features"].shape[1]]
    total = tf.scatter_nd(first, a["features"], shape)
    return both.indices, tf.tensor_scatter_nd_add(total, second, b["features"])


def _forms(name, scan, channels):
    """The arguments, and the functions to call on them."""
    grid, other = (workloads.grid(scan, channels, shift) for shift in (0, 1))
    features, sample = grid["features"], grid["coords"][:, 0]
    rows, outputs, count = _pairs(grid["coords"], grid["shape"][1:], 3 if "k3" in name else 2)
    parent = outputs[np.argsort(rows)]
    flat = workloads.top_view(scan, channels)
    dense = np.zeros((*flat["shape"], channels), np.float32)
    dense[tuple(flat["coords"].T)] = flat["features"]

    def sorted_max(x, rows, outputs, *_):
        return tf.math.segment_max(tf.gather(x, rows), outputs)

    def mean_by_product(x, sample):
        members = tf.one_hot(sample, 1, axis=0)
        return members @ x / tf.reduce_sum(members, 1, keepdims=True)

    pooling = features, rows, outputs, parent
    return {
        "max_pool k2s2": (
            pooling,
            [sorted_max, lambda x, _, __, parent: tf.math.unsorted_segment_max(x, parent, count)],
        ),
        "max_pool k2s2 and its table": ([grid], [_pool_from_coords]),
        "max_pool k3s2": (pooling, [sorted_max]),
        "avg_pool k2s2": (
            pooling,
            [
                lambda x, rows, outputs, _: tf.sparse.segment_mean(x, rows, outputs),
                lambda x, _, __, parent: tf.math.unsorted_segment_mean(x, parent, count),
            ],
        ),
        "unpool k2s2": ([features[:count], parent], [tf.gather]),
        "global mean": (
            [features, sample],
            [tf.math.segment_mean, mean_by_product],
        ),
        "global max": (
            [features, sample],
            [tf.math.segment_max, lambda x, sample: tf.math.unsorted_segment_max(x, sample, 1)],
        ),
        "broadcast": ([features[:1], sample], [tf.gather]),
        "to_dense": ([flat["coords"], flat["features"], np.int64(dense.shape)], [tf.scatter_nd]),
        "from_dense": (
            [dense],
            [
                lambda x: _from_dense(x, lambda x: tf.reduce_any(tf.abs(x) > 0, -1)),
                lambda x: _from_dense(x, lambda x: tf.reduce_any(x != 0, -1)),
                lambda x: _from_dense(
                    x, lambda x: (tf.reduce_max(x, -1) > 0) | (tf.reduce_min(x, -1) < 0)
                ),
            ],
        ),
        "prune": ([grid, features[:, 0] > 0], [_prune]),
        "append": ([grid, other], [_append]),
        "match": ([grid, other], [_match]),
        "add": ([grid, other], [_add, _add_by_merging]),
    }[name]


def operation(name, scan, channels):
    arrays, functions = _forms(name, scan, channels)
    arguments = tf.nest.map_structure(tf.constant, arrays)
    forms = []
    for function in functions:
        forms += [function, tf.function(function, autograph=False)]
    calls = [functools.partial(form, *arguments) for form in forms]

    def best_time(call):
        return min(timeit.repeat(call, number=1, repeat=8))

    return min(calls, key=best_time)
