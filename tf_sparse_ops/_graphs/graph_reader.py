"""Goes through a graph op by op, and gives each to its rule."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._graphs import own_rules, size_rules, stock_rules
from tf_sparse_ops._graphs.elementwise_rules import ELEMENTWISE
from tf_sparse_ops._graphs.index_rules import tensors_read_by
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

_OUR_PREFIX = "SparseOps>"
_IDENTITIES = ("Identity", "IdentityN")
_READ_VARIABLES = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")


class GraphReader:
    """Works out what is known of every tensor of a function from `tf.compat.v1.wrap_function`.

    Args:
        function: Its inputs that `given` does not name are weights and constants.
        given: What is known of its inputs, by name.
        cloud: As in `Node`.
    """

    def __init__(self, function: Any, given: Mapping[str, Known], cloud: np.ndarray | None) -> None:
        self._function, self._cloud = function, cloud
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
                results = _results_of(Node(op, key, inputs, constant, self._cloud))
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


def _results_of(node: Node) -> Sequence[Known]:
    op, inputs = node.op, node.inputs
    wholes = [known for known in inputs if isinstance(known, Whole)]
    if wholes:
        return wholes[:1] * len(op.outputs)
    if op.type in size_rules.MEASURES and any(known is not None for known in inputs):
        return size_rules.measured(node)
    if any(isinstance(known, Rows) for known in inputs):
        return _by_rule(node)
    if op.op_def.is_stateful and op.type not in _READ_VARIABLES:
        raise Unbounded("may give other values at each call, such as random ones")
    if all(known is None for known in inputs):
        return [None] * len(op.outputs)
    return size_rules.computed(node)


def _by_rule(node: Node) -> Sequence[Known]:
    is_ours, kind = node.op.type.startswith(_OUR_PREFIX), node.op.type.removeprefix(_OUR_PREFIX)
    rule = (own_rules if is_ours else stock_rules).RULES.get(kind)
    is_dense = any(isinstance(known, Rows) and known.is_dense for known in node.inputs)
    if rule is None or (is_dense and kind not in ELEMENTWISE and kind != "FromDense"):
        raise Unbounded("is not known to keep distant points apart")
    sizes = [known for known in node.inputs if isinstance(known, Sizes)]
    if is_ours:  # They take a grid's `shape`, which is the same for any points.
        if kind not in own_rules.TAKE_COUNTS and any(known.counts_rows for known in sizes):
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
