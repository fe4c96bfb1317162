"""Goes through a graph, and gives each op to its rule. Calls are inlined, and weights frozen."""

import dataclasses
import inspect
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.onnx import stock
from tf_sparse_ops._deploy.onnx.builder import Builder, Untranslatable, Value, value_info
from tf_sparse_ops._deploy.onnx.own_ops import add_own_op
from tf_sparse_ops._deploy.onnx.source_graph import Body, SourceGraph, SourceNode
from tf_sparse_ops._ops.records.index import PREFIX

_PASS_ON = {"Identity", "IdentityN", "PreventGradient", "Snapshot", "StopGradient"}
_WITHOUT_EFFECT = {"NoOp", "PrintV2"}
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_BRANCHES = {"If", "StatelessIf"}
# An op on constants is worked out now, unless that would make the file larger by this many values.
_MOST_FOLDED = 4096


class TranslationError(Exception):
    """`scope` is the op's whole name in the graph, which starts with those of its layers."""

    def __init__(self, op: str, scope: str, reason: str) -> None:
        super().__init__(reason)
        self.op, self.scope = op, scope


class Translator:
    def __init__(self, source: SourceGraph, builder: Builder) -> None:
        self._source, self._builder = source, builder

    def translate(self, body: Body, arguments: Sequence[Value], outer: str = "") -> list[Value]:
        values = {name: [value] for name, value in zip(body.arguments, arguments, strict=True)}
        for node in body.nodes:
            scope = self._builder.origin = outer + node.name
            try:
                results = self._results(
                    node, [values[name][index] for name, index in node.inputs], scope
                )
            except Untranslatable as error:
                raise TranslationError(node.op, scope, str(error)) from None
            values[node.name] = [
                result
                if result.constant is not None or shape is None
                else dataclasses.replace(result, shape=shape)
                for result, (_, shape) in zip(results, node.outputs, strict=True)
            ]
        return [values[name][index] for name, index in body.results]

    def _results(self, node: SourceNode, inputs: list[Value], scope: str) -> Sequence[Value]:
        builder = self._builder
        if node.op == "Const":
            return [builder.constant(node.attrs["value"], node.outputs[0][0])]
        if node.op in _PASS_ON:
            return inputs
        if node.op in _WITHOUT_EFFECT:
            return []
        if node.op in _CALLS:
            return self.translate(self._source.function(node.attrs["f"]), inputs, f"{scope}/")
        if node.op in _BRANCHES:
            return self._branches(node, inputs, scope)
        if node.op == "ReadVariableOp":
            return [self._read(inputs[0], node.attrs["dtype"])]
        if node.op == "ResourceGather":
            table, axis = self._read(inputs[0], node.attrs["dtype"]), node.attrs["batch_dims"]
            as_gather = node._replace(op="GatherV2")
            return stock.translate(builder, as_gather, [table, inputs[1], builder.constant(axis)])
        if node.op == "Assert":
            words = [text for each in inputs[1:] for text in _words_of(each)]
            builder.require(inputs[0], " ".join(words) or f"The assertion {scope} failed.")
            return []
        if node.op in ("AsString", "StringFormat", "StringJoin"):  # They only serve messages.
            return [Value("", np.dtype(object))]
        if any(value.dtype.kind == "O" for value in inputs):
            raise Untranslatable(
                "works on strings, lookup tables, lists of tensors or changing variables"
            )
        if node.op.startswith(PREFIX):
            return add_own_op(builder, node, inputs)
        return self._folded(node, inputs) or stock.translate(builder, node, inputs)

    def _read(self, variable: Value, dtype: tf.DType) -> Value:
        if variable.constant is None:
            raise Untranslatable("reads a variable that is chosen by the data")
        return self._builder.constant(
            tf.raw_ops.ReadVariableOp(resource=variable.constant, dtype=dtype).numpy()
        )

    def _branches(self, node: SourceNode, inputs: list[Value], scope: str) -> Sequence[Value]:
        condition, *arguments = inputs
        names = "then_branch", "else_branch"
        bodies = [self._source.function(node.attrs[name]) for name in names]
        if condition.constant is not None:
            return self.translate(bodies[0 if condition.known() else 1], arguments, f"{scope}/")
        if any(dtype.kind == "O" for dtype, _ in node.outputs):
            raise Untranslatable("gives strings, variables or lists of tensors")
        branches = {}
        for name, body in zip(names, bodies, strict=True):
            inner = Builder(self._builder)
            results = Translator(self._source, inner).translate(body, arguments, f"{scope}/")
            # A branch must make its results itself, and have at least one.
            copies = [inner.Identity(result) for result in results or [condition]]
            branches[name] = inner.graph(name, [], [value_info(copy) for copy in copies])
        outputs = [Value(self._builder.new_name(), copy.dtype) for copy in copies]
        self._builder.add("If", [self._builder.cast(condition, bool)], outputs, branches)
        return outputs[: len(node.outputs)]

    def _folded(self, node: SourceNode, inputs: list[Value]) -> list[Value] | None:
        """TensorFlow's own results for an op on constants. Many rules need their settings known."""
        if node.definition.is_stateful or any(value.constant is None for value in inputs):
            return None
        if any(dtype.kind == "O" for dtype, _ in node.outputs):
            return None
        most = sum(value.constant.size for value in inputs) + _MOST_FOLDED
        sizes = [math.prod(size or 0 for size in shape or ()) for _, shape in node.outputs]
        if sum(sizes) > most or any(attr.type.endswith("func") for attr in node.definition.attr):
            return None
        op = getattr(tf.raw_ops, node.op)
        # The inputs come first. Python has other names for some of them.
        keys = list(inspect.signature(op).parameters)
        arguments = {key: node.attrs[key] for key in keys if key in node.attrs}
        for key, argument in zip(keys, node.definition.input_arg, strict=False):
            tensors = [
                tf.constant(value.constant)
                for name, value in zip(node.input_names, inputs, strict=True)
                if name == argument.name
            ]
            is_list = argument.number_attr or argument.type_list_attr
            arguments[key] = tensors if is_list else tensors[0]
        with tf.device("/CPU:0"):
            return [
                self._builder.constant(result.numpy())
                for result in tf.nest.flatten(op(**arguments))
            ]


def _words_of(value: Value) -> list[str]:
    """The fixed part of an assertion's message. The values that TensorFlow shows are left out."""
    if value.dtype.kind != "O" or value.constant is None:
        return []
    return [text.decode(errors="replace") for text in value.constant.flat]
