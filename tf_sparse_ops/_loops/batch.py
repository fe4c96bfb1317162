"""Batching a dataset of grids."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._loops.batch_plan import (
    BatchPlan,
    Join,
    Path,
    leaves_of,
    map_leaves,
    plan_batch,
)
from tf_sparse_ops._ops.grids.grid import GRID_KEYS, as_grid, as_shape
from tf_sparse_ops._ops.grids.numbering import renumbered
from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.plumbing.tensors import guarded


def batch(
    dataset: tf.data.Dataset,
    batch_size: int,
    *,
    drop_remainder: bool = False,
    join: Any = None,
    padding_values: Any = None,
) -> tf.data.Dataset:
    """Batches a dataset whose elements hold grids, in any nest of tuples and dicts.

    Grids are appended along the batch, as by `append`. For each other tensor, `join` chooses:

    | `join` | For | In a batch of B |
    |---|---|---|
    | `"concat"` | Labels of sites or points | Concatenated along the first axis |
    | `"stack"` | A class, or a map of fixed size | Stacked: `[B, ...]` |
    | `"pad"` | Boxes | Stacked, after padding each open axis to the longest |
    | `"site"` | The `site` from `voxelize` | Renumbered. Concatenated if its first axis is open |
    | `"padded_site"` | The same, beside padded labels | Renumbered, and padded with -1 |

    `join` must name every array of integers, since it may be labels or a `site`. Any other tensor
    is concatenated by default if its first axis is open (`None`), and otherwise stacked. A tensor
    under the key `"site"` inside a grid's dict need not be named, and is always renumbered.

    Args:
        dataset: Each element holds at least one grid.
        batch_size: Elements in a batch.
        drop_remainder: Leave out a last batch that is short.
        join: Nested like an element. `None`, or a key left out, keeps the default, and a single
            string applies to all the tensors below it in the nest. A `site` belongs to the grid
            nearest to it in the nest.
        padding_values: For `"pad"`, nested like `join`. By default, zeros.

    >>> clouds = tf.data.Dataset.range(1, 4).map(lambda n: tf.cast(tf.range(n)[:, None], "float32"))
    >>> voxelized = clouds.map(lambda cloud: tso.voxelize(cloud, None, 1))
    >>> grid, site = next(iter(tso.batch(voxelized, 2, join=(None, "site"))))
    >>> grid["coords"].numpy().tolist(), site.numpy().tolist()
    ([[0, 0], [1, 0], [1, 1]], [0, 1, 2])
    """
    batch_size = checked_int(batch_size, "batch_size")
    plan = plan_batch(dataset.element_spec, join, padding_values)

    # `map` spreads a tuple over its function's arguments, so each element is put in a dict first.
    wrapped = tf.data.Dataset.zip({"element": dataset})
    plain = tf.autograph.experimental.do_not_convert
    packed = wrapped.map(plain(lambda one: _pack_element(one["element"], plan)))
    stacked = packed.batch(batch_size, drop_remainder)
    return stacked.map(plain(lambda *parts: _join_batch(parts, plan, dataset.element_spec)))


class _Packed(NamedTuple):
    """A tensor in a form that `Dataset.batch` can stack."""

    values: Any
    shape: tf.Tensor | None = None  # For padding, since empty ragged rows forget their width.


def _pack_element(element: Any, plan: BatchPlan) -> tuple[_Packed, ...]:
    """Checks the grids, and lists the element's tensors in the order of the plan."""
    leaves = leaves_of(element)
    for grid in plan.grids:
        checked = as_grid({key: leaves[(*grid, key)] for key in GRID_KEYS})
        leaves |= {(*grid, key): tensor for key, tensor in checked.items()}
    return tuple(_pack(leaves[path], join) for path, join in plan.joins.items())


def _pack(tensor: Any, join: Join) -> _Packed:
    """Only ragged tensors stack at unequal sizes, so all but a stacked one become ragged."""
    if join.site_of is not None:
        tensor = tf.cast(tensor, tf.int64)
    if join.layout == "stack":
        return _Packed(tensor)
    if join.layout == "pad" and isinstance(tensor, tf.Tensor):
        open_axes = [axis for axis, size in enumerate(tensor.shape) if size is None]
        ragged = tf.RaggedTensor.from_tensor(
            tensor[None], ragged_rank=1 + max(open_axes, default=0)
        )
        return _Packed(ragged, tf.shape(tensor, tf.int64))
    return _Packed(tf.RaggedTensor.from_row_starts(tensor, [0], validate=False))


def _join_batch(parts: Sequence[_Packed], plan: BatchPlan, element_spec: Any) -> Any:
    packed = dict(zip(plan.joins, parts, strict=True))
    # Without the axis of size 1 that packing added, each is indexed by element on its first axis.
    leaves = {
        path: part.values if plan.joins[path].layout == "stack" else part.values.values
        for path, part in packed.items()
    }
    for grid in plan.grids:
        coords_path, shape_path = (*grid, "coords"), (*grid, "shape")
        leaves[coords_path], leaves[shape_path] = _appended(leaves[coords_path], leaves[shape_path])

    def joined(path: Path, spec: Any) -> Any:
        leaf, join = leaves[path], plan.joins[path]
        if join.site_of is not None:
            leaf = renumbered(leaf, leaves[(*join.site_of, "coords")].row_starts())
        if join.layout == "concat":
            return leaf.values
        if join.layout == "pad":
            padded = _padded(leaf, packed[path].shape, join.padding_value)
            return tf.ensure_shape(padded, [None, *spec.shape])
        return leaf

    return map_leaves(joined, element_spec)


def _padded(rows: tf.RaggedTensor, shapes: tf.Tensor | None, value: Any) -> tf.Tensor:
    if shapes is None:
        return rows.to_tensor(value)
    return rows.to_tensor(value, shape=tf.concat([[rows.nrows()], tf.reduce_max(shapes, 0)], 0))


def _appended(coords: tf.RaggedTensor, shapes: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """Moves each element's samples past those before it, and returns the batch's `shape` too."""
    shapes = tf.cast(shapes, tf.int64)
    agree = tf.reduce_all(shapes[:, 1:] == shapes[0, 1:])
    message = "The grids of a batch must have the same extents in `shape`, but have:"
    shapes = guarded(shapes, agree, message, shapes)
    shape = as_shape(tf.concat([tf.reduce_sum(shapes[:, :1], 0), shapes[0, 1:]], 0))
    first_samples = tf.cumsum(shapes[:, 0], exclusive=True)
    moves = tf.gather(first_samples, coords.value_rowids())[:, None]
    moved = coords.values + tf.pad(moves, [[0, 0], [0, tf.size(shape) - 1]])
    return coords.with_values(moved), shape
