"""A model on points as a graph, which is read for its reach and its need of memory."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops.ops.grids.grid import GRID_KEYS
from tf_sparse_ops.tiles import own_rules, stock_rules
from tf_sparse_ops.tiles.reach import Frame, Known, Node, Rows, Sizes, Unbounded, Whole, as_rows

_OUR_PREFIX = "SparseOps>"
_ONLY_READ_SIZES = ("Rank", "Shape", "ShapeN", "Size")


def declared_inputs(model: keras.Model) -> list[tf.TensorSpec] | None:
    """What a Functional or Sequential model takes: points and any features, or a grid."""
    if not getattr(model, "inputs", None):
        return None
    inputs = model.inputs
    if isinstance(model, keras.Function) and isinstance(model.input, Mapping):
        inputs = [model.input[key] for key in _keys_of(model.input)]
    return [tf.TensorSpec(part.shape, part.dtype) for part in inputs]


def _keys_of(inputs: Mapping[str, Any]) -> Sequence[str]:
    for keys in (("points",), ("points", "features"), GRID_KEYS):
        if set(keys) == set(inputs):
            return keys
    raise ValueError(f"The model must take `points` and `features`, but takes {list(inputs)}.")


def call_model(model: keras.Model, *tensors: tf.Tensor) -> Any:
    """The model's inference, on tensors in the order of `declared_inputs`."""
    inputs: Any = list(tensors) if len(tensors) > 1 else tensors[0]
    if len(tensors) == len(GRID_KEYS):
        inputs = dict(zip(GRID_KEYS, tensors, strict=True))
    elif isinstance(model, keras.Function) and isinstance(model.input, Mapping):
        inputs = dict(zip(_keys_of(model.input), tensors, strict=True))
    return model(inputs, training=False)


class TracedModel:
    """`specs` are those of points and any features with a batch of one, or of a grid."""

    def __init__(self, model: keras.Model, specs: Sequence[tf.TensorSpec]) -> None:
        def outputs(*tensors: tf.Tensor) -> list[tf.Tensor]:
            return tf.nest.flatten(call_model(model, *tensors))

        # Unlike a `tf.function`, this form can compute any one of its tensors.
        self._function = tf.compat.v1.wrap_function(outputs, specs)
        self._is_on_grid = len(specs) == len(GRID_KEYS)
        self._ndim = specs[1].shape[-1] - 1 if self._is_on_grid else specs[0].shape[-1]

    def widest_row(self) -> int:
        """The most bytes that any tensor holds for one point or site."""
        tensors = [t for op in self._function.graph.get_operations() for t in op.outputs]
        return max(
            tensor.shape[-1] * tensor.dtype.size
            for tensor in tensors
            if tensor.shape.rank and tensor.shape[-1] and None in tensor.shape.as_list()
        )

    def reach(self) -> np.ndarray:
        """See `receptive_field`."""
        known: dict[str, Known] = {}
        for index, tensor in enumerate(self._function.inputs[: 3 if self._is_on_grid else None]):
            known[tensor.name] = self._known_of_input(index, tensor)
        for op in self._function.graph.get_operations():
            if op.type != "Placeholder":
                outputs = self._known_of_outputs(op, [known.get(t.name) for t in op.inputs])
                known.update(zip([t.name for t in op.outputs], outputs, strict=True))

        reach = np.zeros(self._ndim)
        for tensor in self._function.outputs:
            result = known[tensor.name]
            if isinstance(result, Whole):
                raise ValueError(
                    f"The model has no receptive field that can be worked out: {result.cause}. "
                    "Global pooling, per-sample norms and attention make every point matter. To "
                    "run it in tiles, pass `predict_tiled` an explicit `halo`. The scores may then "
                    "differ from the untiled ones."
                )
            if isinstance(result, Rows):
                reach = np.maximum(reach, np.maximum(-result.reach.low, result.reach.high))
        return reach

    def _known_of_input(self, index: int, tensor: tf.Tensor) -> Known:
        if tensor.dtype == tf.resource or tensor.shape.is_fully_defined():
            return None  # A weight, a captured constant, or a grid's `shape`.
        holds_positions = index == (1 if self._is_on_grid else 0)
        return Rows(frame=Frame.of_input(self._ndim) if holds_positions else None)

    def _known_of_outputs(self, op: tf.Operation, inputs: list[Known]) -> Sequence[Known]:
        count = len(op.outputs)
        if op.type in _ONLY_READ_SIZES:
            return [None if op.inputs[0].shape.is_fully_defined() else Sizes()] * count
        wholes = [known for known in inputs if isinstance(known, Whole)]
        if wholes or all(known is None for known in inputs):
            return [wholes[0] if wholes else None] * count
        try:
            if not any(isinstance(known, Rows) for known in inputs):
                is_filled = op.type == "Fill" and not op.outputs[0].shape.is_fully_defined()
                return [as_rows(inputs[1]) if is_filled else Sizes()] * count
            return self._by_rule(Node(op, inputs, functools.partial(self._constant, op, inputs)))
        except Unbounded as error:
            return [Whole(f"its op {op.name} {error}")] * count

    def _by_rule(self, node: Node) -> Sequence[Known]:
        kind = node.op.type
        rules = own_rules.RULES if kind.startswith(_OUR_PREFIX) else stock_rules.RULES
        rule = rules.get(kind.removeprefix(_OUR_PREFIX))
        is_dense = any(isinstance(known, Rows) and known.is_dense for known in node.inputs)
        takes_dense = kind in stock_rules.ELEMENTWISE or kind.endswith(">FromDense")
        if rule is None or (is_dense and not takes_dense):
            raise Unbounded("is not known to keep distant points apart")
        sizes_are_fixed = any(tensor.shape.is_fully_defined() for tensor in node.op.outputs)
        if rules is stock_rules.RULES and sizes_are_fixed and not is_dense:
            raise Unbounded("looks at a whole sample, or fixes its number of points")
        return rule(node)

    def _constant(self, op: tf.Operation, inputs: list[Known], index: int) -> np.ndarray:
        value = tf.get_static_value(op.inputs[index])
        if value is not None:
            return np.asarray(value)
        if inputs[index] is not None:
            raise Unbounded("has a setting that depends on the points")
        return self._function.prune([], op.inputs[index])().numpy()
