"""Batching a dataset of grids."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_sparse_ops.ops.geometry import checked_int
from tf_sparse_ops.ops.grid import GRID_KEYS, as_grid, as_shape
from tf_sparse_ops.ops.tensors import guarded


def batch(
    dataset: tf.data.Dataset, batch_size: int, *, drop_remainder: bool = False
) -> tf.data.Dataset:
    """Batches a dataset whose elements hold grids, in any nest of tuples and dicts.

    | In an element | In a batch |
    |---|---|
    | A grid | Appended along the batch, as by `append` |
    | `[None, ...]`, or a grid's own number of rows: labels of sites or points | Concatenated |
    | Any other tensor: a class, a map of fixed size | Stacked |
    | The key `"site"` in a grid's dict | Concatenated, and renumbered to the batch's rows |

    >>> clouds = tf.data.Dataset.range(1, 4).map(lambda n: tf.cast(tf.range(n)[:, None], "float32"))
    >>> grids = clouds.map(lambda cloud: (tso.voxelize(cloud, None, 1)[0], tf.size(cloud)))
    >>> grid, counts = next(iter(tso.batch(grids, 2)))
    >>> grid["coords"].numpy().tolist(), counts.numpy().tolist()
    ([[0, 0], [1, 0], [1, 1]], [1, 2])
    """
    grids: list[Any] = []
    _map_parts(grids.append, lambda _: None, dataset.element_spec)
    if not grids:
        raise TypeError(f"`dataset` must hold a grid, but its elements are {dataset.element_spec}.")
    site_counts = {grid["coords"].shape[0] for grid in grids}

    def opened(tensor: Any) -> Any:
        """Makes the first axis ragged if it is to be concatenated."""
        if not isinstance(tensor, tf.Tensor) or not tensor.shape.rank:
            return tensor
        if tensor.shape[0] is not None and tensor.shape[0] not in site_counts:
            return tensor
        return _Rows(tf.RaggedTensor.from_row_starts(tensor, [0], validate=False))

    def open_grid(grid: Any) -> Any:
        parts = {**grid, **as_grid(grid)}
        if "site" in parts:
            parts["site"] = _Rows(tf.RaggedTensor.from_tensor(tf.reshape(parts["site"], [1, -1])))
        kept = {key: parts.pop(key) for key in ("shape", "site") if key in parts}
        return {**tf.nest.map_structure(opened, parts), **kept}

    def mapped(elements: tf.data.Dataset, on_grid: Any, on_tensor: Any) -> tf.data.Dataset:
        # `map` would spread a tuple over the function's arguments.
        whole = tf.data.Dataset.zip({"element": elements})
        return whole.map(lambda one: _map_parts(on_grid, on_tensor, one["element"]))

    batches = mapped(dataset, open_grid, opened).batch(
        checked_int(batch_size, "batch_size"), drop_remainder
    )
    return mapped(batches, _join_grid, _joined)


class _Rows(tf.experimental.BatchableExtensionType):
    """Marks rows to concatenate, as opposed to the dataset's own ragged tensors."""

    rows: tf.RaggedTensor  # One row in an element, so `[B, 1, None, ...]` in a batch.


def _map_parts(on_grid: Any, on_tensor: Any, nest: Any) -> Any:
    if isinstance(nest, Mapping):
        if all(key in nest for key in GRID_KEYS):
            return on_grid(nest)
        return {key: _map_parts(on_grid, on_tensor, part) for key, part in nest.items()}
    if isinstance(nest, tuple):
        parts = [_map_parts(on_grid, on_tensor, part) for part in nest]
        return type(nest)(*parts) if hasattr(nest, "_fields") else tuple(parts)
    return on_tensor(nest)


def _joined(part: Any) -> Any:
    return part.rows.flat_values if isinstance(part, _Rows) else part


def _join_grid(grid: Any) -> Any:
    shapes = tf.cast(grid["shape"], tf.int64)
    agree = tf.reduce_all(shapes[:, 1:] == shapes[0, 1:])
    message = "The grids of a batch must have the same extents in `shape`, but have:"
    shapes = guarded(shapes, agree, message, shapes)
    shape = as_shape(tf.concat([tf.reduce_sum(shapes[:, :1], 0), shapes[0, 1:]], 0))
    firsts = tf.cumsum(shapes[:, 0], exclusive=True)
    coords = grid["coords"].rows.values
    moves = tf.gather(firsts, coords.value_rowids())[:, None]
    joined = {**tf.nest.map_structure(_joined, grid), "shape": shape}
    joined["coords"] += tf.pad(moves, [[0, 0], [0, tf.size(shape) - 1]])
    if "site" in grid:
        moves = tf.gather(coords.row_starts(), grid["site"].rows.values.value_rowids())
        joined["site"] = tf.where(joined["site"] < 0, joined["site"], joined["site"] + moves)
    return joined
