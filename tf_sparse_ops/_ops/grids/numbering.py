"""Tensors that number a grid's rows or samples, and so must be renumbered when batches are joined.

Each carries a note of what it counts. The note lasts within one trace, or between eager calls.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import row_count

_ROWS, _SHAPE = "_tf_sparse_ops_rows", "_tf_sparse_ops_shape"


class _RowsNote(NamedTuple):
    # The grid's `coords` in a graph. Eagerly only their count, so that the grid can be freed.
    rows: tf.Tensor | int
    is_site: bool


def noted_as_rows(numbers: Any, coords: tf.Tensor, *, is_site: bool = False) -> Any:
    """Returns `numbers`, which are rows of `coords` or -1. A `site` has one for each point."""
    rows = coords if tf.is_symbolic_tensor(coords) else coords.shape[0]
    setattr(numbers, _ROWS, _RowsNote(rows, is_site))
    return numbers


def rows_behind(numbers: Any) -> tf.Tensor | None:
    """How many rows the grid has that a tensor refers to, if it is known to refer to one."""
    note = getattr(numbers, _ROWS, None)
    if note is None:
        return None
    return tf.constant(note.rows, tf.int64) if isinstance(note.rows, int) else row_count(note.rows)


def are_looked_up(numbers: Any) -> bool:
    """Whether these come from `lookup` or `match`, for which -1 is an answer and not padding."""
    note = getattr(numbers, _ROWS, None)
    return note is not None and not note.is_site


def note_shape(coords: tf.Tensor, shape: tf.Tensor) -> None:
    setattr(coords, _SHAPE, shape)


def shape_behind(coords: Any) -> tf.Tensor | None:
    """The `shape` of the grid, if a tensor is known to be its `coords`."""
    return getattr(coords, _SHAPE, None)


def is_noted(tensor: Any) -> bool:
    return hasattr(tensor, _ROWS) or hasattr(tensor, _SHAPE)


def renumbered(site: Any, first_rows: Any) -> Any:
    """Adds `first_rows[i]` to all of `site[i]` but its -1s."""
    if isinstance(site, tf.RaggedTensor):
        return site.with_values(renumbered(site.values, tf.gather(first_rows, site.value_rowids())))
    moves = tf.reshape(first_rows, [-1] + [1] * (site.shape.rank - 1))
    return tf.where(site < 0, site, site + moves)
