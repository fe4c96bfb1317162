"""Joins predictions that number samples or rows, which each batch starts again from 0.

Keras concatenates each tensor over batches and replicas. So a step wraps such a tensor in a tuple
with its batch's counts, Keras concatenates those too, and `predict` then renumbers.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids import numbering
from tf_sparse_ops._ops.grids.grid import GRID_KEYS
from tf_sparse_ops._ops.plumbing.lineage import ancestors

_KEEP_NUMBERS = ("Cast", "ExpandDims", "Identity", "Reshape", "Squeeze")


class _Rows(NamedTuple):
    """Numbers of a grid's rows, such as `site`."""

    values: Any
    lengths: Any  # For each batch, the size of the first axis of its `values`.
    rows: Any  # For each batch, the rows of its grid.

    def joined(self) -> Any:
        first_rows = np.repeat(np.cumsum(self.rows) - self.rows, self.lengths)
        if isinstance(self.values, tf.RaggedTensor):
            return numbering.renumbered(tf.cast(self.values, tf.int64), first_rows)
        return numbering.renumbered(tf.constant(self.values), first_rows).numpy()


class _Coords(NamedTuple):
    values: Any
    lengths: Any
    samples: Any  # For each batch, its size.

    def joined(self) -> np.ndarray:
        coords = np.array(self.values)
        coords[:, 0] += np.repeat(np.cumsum(self.samples) - self.samples, self.lengths)
        return coords


class _Shapes(NamedTuple):
    values: Any  # A row for each batch.

    def joined(self) -> np.ndarray:
        extents = np.unique(self.values[:, 1:], axis=0)
        if len(extents) > 1:
            raise ValueError(
                f"`predict` cannot join grids with the extents {extents.tolist()} into one. Use "
                "`predict_on_batch`."
            )
        return np.array([self.values[:, 0].sum(), *extents[0]], np.int32)


class _Derived(NamedTuple):
    """Values that were computed from numbers of rows or samples, and so cannot be renumbered."""

    values: Any
    lengths: Any

    def joined(self) -> Any:
        if len(self.lengths) > 1:
            raise ValueError(
                "An output was computed from `site`, or from the samples in `coords`, which each "
                "batch numbers from 0. Return those themselves, which `predict` renumbers, and "
                "compute it afterwards. Or use `predict_on_batch`."
            )
        return self.values


def predict_step(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return _replaced(method(*args, **kwargs), _with_counts)


def predict(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return _replaced(method(*args, **kwargs), _joined)


def _replaced(outputs: Any, replace: Callable[[Any], Any]) -> Any:
    """`replace` gives `None` for a part that stays. If all stay, so does the very nest."""
    replacements = []

    def visit(part: Any) -> Any:
        replacements.append(replace(part))
        return replacements[-1]

    result = keras.tree.traverse(visit, outputs)
    return outputs if all(part is None for part in replacements) else result


def _is_grid(part: Any) -> bool:
    if not isinstance(part, Mapping) or any(key not in part for key in GRID_KEYS):
        return False
    dtypes = [getattr(part[key], "dtype", None) for key in ("coords", "shape")]
    return dtypes == [np.int64, np.int32]


def _with_counts(part: Any) -> Any:
    if _is_grid(part):
        others = {key: _replaced(value, _with_counts) for key, value in part.items()}
        coords = _Coords(part["coords"], _length(part["coords"]), part["shape"][:1])
        return {**others, "coords": coords, "shape": _Shapes(part["shape"][None])}
    rows, shape = numbering.rows_behind(part), numbering.shape_behind(part)
    if rows is not None:
        return _Rows(part, _length(part), rows[None])
    if shape is not None:
        return _Coords(part, _length(part), shape[:1])
    return _Derived(part, _length(part)) if _holds_numbers(part) else None


def _holds_numbers(part: Any) -> bool:
    """Whether a graph shows that a tensor holds the numbers of rows or samples in another form."""
    if not tf.is_symbolic_tensor(part) or not part.shape.rank:
        return False

    def passes(op: tf.Operation) -> bool:
        if op.type != "StridedSlice":
            return op.type in _KEEP_NUMBERS
        # Of `coords`, only the first column has the samples.
        starts = tf.get_static_value(op.inputs[1])
        return starts is not None and not starts.any()

    return any(map(numbering.is_noted, ancestors(part, passes)))


def _length(values: Any) -> tf.Tensor:
    return values.nrows()[None] if isinstance(values, tf.RaggedTensor) else tf.shape(values)[:1]


def _joined(part: Any) -> Any:
    if isinstance(part, _Rows | _Coords | _Shapes | _Derived):
        return part.joined()
    if _is_grid(part) and len(part["shape"]) != part["coords"].shape[1]:
        raise ValueError(
            "`predict` can join only the grids that Keras's own `predict_step` returns. Return "
            "the grid from the model's `call`, or use `predict_on_batch`."
        )
    return None
