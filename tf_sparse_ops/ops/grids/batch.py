"""Batching a dataset of grids."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_sparse_ops.ops.grids.grid import GRID_KEYS, as_grid, as_shape
from tf_sparse_ops.ops.plumbing.checks import checked_int
from tf_sparse_ops.ops.plumbing.tensors import guarded


def batch(
    dataset: tf.data.Dataset, batch_size: int, *, drop_remainder: bool = False
) -> tf.data.Dataset:
    """Batches a dataset whose elements hold grids, in any nest of tuples and dicts.

    | In an element | In a batch |
    |---|---|
    | A grid | Appended along the batch, as by `append` |
    | `[None, ...]`, or a grid's own number of rows: labels of sites or points | Concatenated |
    | Any other tensor: a class, a map of fixed size | Stacked |

    The `site` from `voxelize` must be renumbered, so put it in its grid: `{**grid, "site": site}`.

    >>> clouds = tf.data.Dataset.range(1, 4).map(lambda n: tf.cast(tf.range(n)[:, None], "float32"))
    >>> grids = clouds.map(lambda cloud: (tso.voxelize(cloud, None, 1)[0], tf.size(cloud)))
    >>> grid, counts = next(iter(tso.batch(grids, 2)))
    >>> grid["coords"].numpy().tolist(), counts.numpy().tolist()
    ([[0, 0], [1, 0], [1, 1]], [1, 2])
    """
    specs = _grids_in(dataset.element_spec)
    if not specs:
        raise TypeError(f"`dataset` must hold a grid, but its elements are {dataset.element_spec}.")
    site_counts = {None, *(grid["coords"].shape[0] for grid in specs)}

    def opened(tensor: Any) -> Any:
        """Makes the first axis ragged if it is to be concatenated."""
        if not isinstance(tensor, tf.Tensor):
            return tensor
        if tensor.shape.rank is None:
            raise ValueError(
                "Each tensor needs a known rank to be batched. Use `tf.ensure_shape`, with `None` "
                "for a count of sites or points."
            )
        if tensor.shape.rank == 0 or tensor.shape[0] not in site_counts:
            return tensor
        return _Rows(tf.RaggedTensor.from_row_starts(tensor, [0], validate=False))

    def open_grid(grid: Any) -> Any:
        checked = as_grid(grid)
        return {**tf.nest.map_structure(opened, {**grid, **checked}), "shape": checked["shape"]}

    def open_element(element: Any) -> Any:
        grids = _grids_in(element)
        return _map_parts(open_grid, lambda part: opened(_unless_site(part, grids)), element)

    batches = _mapped(dataset, open_element).batch(
        checked_int(batch_size, "batch_size"), drop_remainder
    )
    return _mapped(batches, lambda parts: _map_parts(_join_grid, _joined, parts))


def _mapped(dataset: tf.data.Dataset, function: Any) -> tf.data.Dataset:
    """`map` itself would spread a tuple over the function's arguments."""
    return tf.data.Dataset.zip({"whole": dataset}).map(lambda one: function(one["whole"]))


def _grids_in(nest: Any) -> list[Any]:
    grids: list[Any] = []
    _map_parts(grids.append, lambda _: None, nest)
    return grids


def _unless_site(tensor: Any, grids: list[Any]) -> Any:
    """A `site` that passed for labels would send every later sample to the first one's rows.

    Labels are not taken to end at exactly the last row of a grid with so many.
    """
    if not isinstance(tensor, tf.Tensor) or tensor.dtype != tf.int64 or not tensor.shape.rank:
        return tensor
    for grid in grids:
        rows = tf.shape(grid["coords"], tf.int64)[0]
        is_site = (rows > 32) & (tf.size(tensor, tf.int64) > rows)
        is_site &= tf.reduce_max(tensor) == rows - 1
        message = 'To be renumbered in a batch, `site` must be in its grid: {**grid, "site": site}.'
        tensor = guarded(tensor, ~is_site, message)
    return tensor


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
        site, moves = tf.cast(joined["site"], tf.int64), coords.row_starts()
        if isinstance(grid["site"], _Rows):
            moves = tf.gather(moves, grid["site"].rows.values.value_rowids())
        moves = tf.reshape(moves, [-1] + [1] * (site.shape.rank - 1))
        joined["site"] = tf.where(site < 0, site, site + moves)
    return joined
