"""Stock ops that make row numbers, or choose rows by them."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

from tf_sparse_ops._graphs.reach import (
    USES_ROW_NUMBERS,
    Count,
    Known,
    Node,
    Numbers,
    Rows,
    RowSet,
    Span,
    Unbounded,
    combined,
    gathered,
    numbers_in,
    scattered,
    shape_of,
)
from tf_sparse_ops._graphs.size_rules import row_axis_in


def tensors_read_by(op: tf.Operation) -> list[tf.Tensor]:
    """An op's inputs, except that `gather(concat([-1], rows), site + 1)` reads `rows` at `site`.

    That is how `voxelize` renumbers `site` for a `target`. Neither half of it is local alone.
    """
    inputs = list(op.inputs)
    if op.type != "GatherV2":
        return inputs
    table, shifted = inputs[0].op, inputs[1].op
    if (table.type, len(table.inputs), shifted.type) != ("SparseOps>Concat", 3, "AddV2"):
        return inputs
    if _is_constant(table.inputs[0], [-1]) and _is_constant(shifted.inputs[1], 1):
        return [table.inputs[1], shifted.inputs[0], inputs[2]]
    return inputs


def _is_constant(tensor: tf.Tensor, expected: Any) -> bool:
    value = tf.get_static_value(tensor)
    return value is not None and value.tolist() == expected


def where(node: Node) -> list[Known]:
    mask = combined([node.rows(0)])
    column = None if len(shape_of(node.op.inputs[0])) == 1 else mask.axis
    return [Rows(RowSet(node.key), 0, mask.reach, numbers=Numbers(mask.of, Span(), column))]


def gather(node: Node) -> list[Known]:
    if node.op.get_attr("batch_dims"):
        raise Unbounded("is not known to keep distant points apart")
    axis = 0
    if node.op.type == "GatherV2":
        axis = int(node.constant(2)) % len(shape_of(node.op.inputs[0]))
    if node.inputs[0] is None:  # As in an embedding.
        result = combined([node.rows(1)])
    elif node.rows(0).axis != axis:
        node.constant(1)  # Channels may be chosen only by constants.
        result, added = combined([node.rows(0)]), len(shape_of(node.op.inputs[1])) - 1
        own = result.axis or 0
        return [replace(result, axis=own + added if own > axis else own)]
    elif numbers_in(node.rows(1)).column is None:
        result = gathered(node.rows(0), node.rows(1))
    else:
        raise Unbounded(USES_ROW_NUMBERS)
    return [replace(result, axis=axis + (result.axis or 0))]


def _numbered_axis(node: Node, index: int) -> int:
    """The axis that the row numbers index, in the `indices` of `gather_nd` or `scatter_nd`."""
    column = numbers_in(node.rows(index)).column
    if column is None and shape_of(node.op.inputs[index])[-1] != 1:
        raise Unbounded(USES_ROW_NUMBERS)
    return column or 0


def gather_nd(node: Node) -> list[Known]:
    indices, index_shape = node.rows(1), shape_of(node.op.inputs[1])
    if indices.axis == len(index_shape) - 1:
        raise Unbounded("looks at a whole sample")
    if node.inputs[0] is None:
        return [combined([indices])]
    if _numbered_axis(node, 1) != node.rows(0).axis:
        raise Unbounded(USES_ROW_NUMBERS)
    result = gathered(node.rows(0), indices)
    if index_shape[-1] < len(shape_of(node.op.inputs[0])):
        return [result]
    # The last axis is gone, and with it what was known of its columns.
    if result.numbers is not None and result.numbers.column is not None:
        raise Unbounded(USES_ROW_NUMBERS)
    return [replace(result, frame=None)]


def scatter_nd(node: Node) -> list[Known]:
    result, shape = scattered(node.rows(1), node.rows(0)), node.sizes(2)
    axis = row_axis_in(shape)
    if axis != _numbered_axis(node, 0) or shape[axis] != Count(result.of):
        raise Unbounded("places rows by numbers that were made for other points or sites")
    return [replace(result, axis=axis)]
