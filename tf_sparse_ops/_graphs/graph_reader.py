"""Goes through a graph op by op, and gives each to its rule."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._graphs import size_rules, stock_rules
from tf_sparse_ops._graphs.elementwise_rules import ELEMENTWISE
from tf_sparse_ops._graphs.index_rules import tensors_read_by
from tf_sparse_ops._graphs.own_rules import OwnOp, has_no_rule
from tf_sparse_ops._graphs.reach import (
    FIXES_A_COUNT,
    USES_A_COUNT,
    Known,
    Node,
    Rows,
    Sizes,
    Unbounded,
    Whole,
)

_IDENTITIES = ("Identity", "IdentityN")
_READ_VARIABLES = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")


class GraphReader:
    """Works out what is known of every tensor of a function from `tf.compat.v1.wrap_function`.

    Args:
        function: Its inputs that `given` does not name are weights and constants.
        given: What is known of its inputs, by name.
        cloud: As in `Node`.
        own_ops: Our ops, by their types.
    """

    def __init__(
        self,
        function: Any,
        given: Mapping[str, Known],
        cloud: np.ndarray | None,
        own_ops: Mapping[str, OwnOp],
    ) -> None:
        self._function, self._cloud, self._own_ops = function, cloud, own_ops
        self.known: dict[str, Known] = dict(given)
        self._ids: dict[str, Hashable] = {}  # Tensors that are computed alike share one.
        self._keys: dict[Hashable, int] = {}
        # Sizes that are the same for any points, such as a number of channels.
        self._fixed_sizes: dict[str, np.ndarray] = {}
        for op in function.graph.get_operations():
            if op.type != "Placeholder":
                self._read(op)
            elif op.outputs[0].dtype == tf.resource:
                self.known[op.outputs[0].name] = _known_of_variable(op.outputs[0])

    def _read(self, op: tf.Operation) -> None:
        inputs = [self.known.get(tensor.name) for tensor in tensors_read_by(op)]
        ids = [self._ids.get(tensor.name, tensor.name) for tensor in op.inputs]
        results: Sequence[Known] = inputs
        if op.type not in _IDENTITIES:
            key = self._keys.setdefault((op.type, _attributes_of(op), *ids), len(self._keys))
            ids = [(key, index) for index in range(len(op.outputs))]
            constant = functools.partial(self._constant, op, inputs)
            try:
                node = Node(op, key, inputs, constant, self._cloud)
                results = _results_of(node, self._own_ops.get(op.type))
            except Unbounded as error:
                results = [Whole(f"its op {op.name} {error}")] * len(op.outputs)
        for tensor, known, tensor_id in zip(op.outputs, results, ids, strict=True):
            self._ids[tensor.name], self.known[tensor.name] = tensor_id, known
            values = known.values if isinstance(known, Sizes) else None
            if values is not None and all(isinstance(v, int | np.integer) for v in values.flat):
                self._fixed_sizes[tensor.name] = values.astype(tensor.dtype.as_numpy_dtype)
                self.known[tensor.name] = None

    def _constant(self, op: tf.Operation, inputs: list[Known], index: int) -> np.ndarray:
        tensor = op.inputs[index]
        value = self._fixed_sizes.get(tensor.name, tf.get_static_value(tensor))
        if value is not None:
            return np.asarray(value)
        if inputs[index] is not None:
            raise Unbounded("has a setting that depends on the points")
        fed = [op.graph.get_tensor_by_name(name) for name in self._fixed_sizes]
        values = map(tf.constant, self._fixed_sizes.values())
        return np.asarray(self._function.prune(fed, tensor)(*values))


def _known_of_variable(variable: tf.Tensor) -> Known:
    """One that changes, as a random seed does, differs from tile to tile."""
    for user in variable.consumers():
        if user.type not in _READ_VARIABLES:
            return Whole(f"its op {user.name} is not known to leave its variable unchanged")
    return None


def _attributes_of(op: tf.Operation) -> Hashable:
    attributes = op.node_def.attr.items()
    return frozenset(
        (name, value.SerializeToString()) for name, value in attributes if not name.startswith("_")
    )


def _results_of(node: Node, own: OwnOp | None) -> Sequence[Known]:
    op, inputs = node.op, node.inputs
    wholes = [known for known in inputs if isinstance(known, Whole)]
    if wholes:
        return wholes[:1] * len(op.outputs)
    if op.type in size_rules.MEASURES and any(known is not None for known in inputs):
        return size_rules.measured(node)
    if any(isinstance(known, Rows) for known in inputs):
        return _by_rule(node, own)
    if op.op_def.is_stateful and op.type not in _READ_VARIABLES:
        raise Unbounded("may give other values at each call, such as random ones")
    if all(known is None for known in inputs):
        return [None] * len(op.outputs)
    return size_rules.computed(node)


def _by_rule(node: Node, own: OwnOp | None) -> Sequence[Known]:
    kind = node.op.type
    rule = own.reach if own else stock_rules.RULES.get(kind, has_no_rule)
    is_dense = any(isinstance(known, Rows) and known.is_dense for known in node.inputs)
    takes_dense = kind in ELEMENTWISE or kind == "SparseOps>FromDense"
    if rule is has_no_rule or (is_dense and not takes_dense):
        return has_no_rule(node)
    sizes = [known for known in node.inputs if isinstance(known, Sizes)]
    if own:  # Our ops take a grid's `shape`, which is the same for any points.
        if not own.takes_row_counts and any(known.counts_rows for known in sizes):
            raise Unbounded(USES_A_COUNT)
    elif sizes and kind not in stock_rules.TAKE_SIZES:
        raise Unbounded(USES_A_COUNT)
    results = rule(node)
    for tensor, known in zip(node.op.outputs, results, strict=True):
        # A table's layout is its op's own affair.
        if not isinstance(known, Rows) or known.is_dense or tensor.dtype == tf.uint32:
            continue
        if tensor.shape.rank and tensor.shape[known.axis] is not None:
            raise Unbounded(FIXES_A_COUNT)
    return results
