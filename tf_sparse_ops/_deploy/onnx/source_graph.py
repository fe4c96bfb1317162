"""Reads a traced graph and its functions, through TensorFlow's public protocol buffers."""

import graphlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

Shape = tuple[int | None, ...] | None
Place = tuple[str, int]  # A node or an argument, and the number of its output.


class SourceNode(NamedTuple):
    name: str
    op: str
    attrs: dict[str, Any]
    inputs: list[Place]
    input_names: list[str]  # For each input, the argument of the op that it belongs to.
    outputs: list[tuple[np.dtype, Shape]]
    definition: Any  # Its OpDef.


class Body(NamedTuple):
    """A graph or a function: only the nodes that must run, each after those that it needs."""

    arguments: list[str]
    nodes: list[SourceNode]
    results: list[Place]


class SourceGraph:
    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._definition = graph.as_graph_def(add_shapes=True)
        self._functions = {each.signature.name: each for each in self._definition.library.function}
        bodies = [self._definition.node, *(each.node_def for each in self._functions.values())]
        self._ops = _definitions_of({node.op for body in bodies for node in body})

    def main(self) -> Body:
        """Its arguments are the inputs, and then what the function has captured."""
        graph = self._graph
        return self._body(
            self._definition.node,
            [tensor.op.name for tensor in graph.inputs],
            [tensor.name for tensor in graph.outputs],
            [op.name for op in graph.control_outputs],
        )

    def function(self, name: str) -> Body:
        function = self._functions[name]
        return self._body(
            function.node_def,
            [argument.name for argument in function.signature.input_arg],
            [function.ret[output.name] for output in function.signature.output_arg],
            function.control_ret.values(),
        )

    def _body(
        self,
        nodes: Iterable[Any],
        arguments: list[str],
        results: Sequence[str],
        effects: Iterable[str],
    ) -> Body:
        by_name = {node.name: node for node in nodes if node.name not in arguments}
        needs: dict[str, list[str]] = {}
        pending = [*map(_node_of, results), *effects]
        while pending:
            name = pending.pop()
            if name in by_name and name not in needs:
                needs[name] = [
                    each for each in map(_node_of, by_name[name].input) if each in by_name
                ]
                pending += needs[name]
        # The order of tracing puts each check before the ops that rely on it.
        order = [name for name in by_name if name in needs]
        place = {name: index for index, name in enumerate(order)}
        if any(place[each] > place[name] for name in order for each in needs[name]):
            order = list(graphlib.TopologicalSorter(needs).static_order())
        read = [self._read(by_name[name], by_name) for name in order]
        return Body(arguments, read, [self._place(result, by_name) for result in results])

    def _read(self, node: Any, by_name: dict[str, Any]) -> SourceNode:
        definition, attrs = self._ops[node.op], self._attrs(node)
        dtypes = [dtype for _, dtype in _expanded(definition.output_arg, attrs)]
        shapes = [_shape(shape) for shape in node.attr["_output_shapes"].list.shape]
        return SourceNode(
            node.name,
            node.op,
            attrs,
            [self._place(name, by_name) for name in node.input if not name.startswith("^")],
            [name for name, _ in _expanded(definition.input_arg, attrs)],
            list(zip(map(_numpy_type, dtypes), shapes or [None] * len(dtypes), strict=True)),
            definition,
        )

    def _attrs(self, node: Any) -> dict[str, Any]:
        return {
            attr.name: _decoded(node.attr.get(attr.name, attr.default_value), attr.type)
            for attr in self._ops[node.op].attr
        }

    def _place(self, tensor: str, by_name: dict[str, Any]) -> Place:
        """A graph names a tensor `node` or `node:1`, and a function names it `node:output:1`."""
        name, *rest = tensor.split(":")
        if len(rest) < 2:
            return name, int(rest[0]) if rest else 0
        node = by_name[name]
        outputs = [each for each, _ in _expanded(self._ops[node.op].output_arg, self._attrs(node))]
        return name, outputs.index(rest[0]) + int(rest[1])


def _definitions_of(ops: Iterable[str]) -> dict[str, Any]:
    """A MetaGraph lists the OpDef of each op that its graph uses. Nothing else public has those."""
    graph = tf.compat.v1.GraphDef(node=[tf.compat.v1.NodeDef(name=op, op=op) for op in ops])
    described = tf.compat.v1.train.export_meta_graph(graph=tf.Graph(), graph_def=graph)
    return {op.name: op for op in described.meta_info_def.stripped_op_list.op}


def _node_of(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def _expanded(arguments: Iterable[Any], attrs: dict[str, Any]) -> list[tuple[str, tf.DType]]:
    """The name and the type of each tensor of an op's inputs or outputs, which may be lists."""
    tensors = []
    for argument in arguments:
        if argument.type_list_attr:
            dtypes = attrs[argument.type_list_attr]
        else:
            dtype = attrs[argument.type_attr] if argument.type_attr else tf.as_dtype(argument.type)
            dtypes = [dtype] * (attrs[argument.number_attr] if argument.number_attr else 1)
        tensors += [(argument.name, dtype) for dtype in dtypes]
    return tensors


def _numpy_type(dtype: tf.DType) -> np.dtype:
    """Strings, variables and lists of tensors are all `object`."""
    return np.dtype(dtype.as_numpy_dtype if dtype.is_numpy_compatible else object)


def _shape(proto: Any) -> Shape:
    shape = tf.TensorShape(proto)
    return None if shape.rank is None else tuple(shape.as_list())


# For each type of attribute, its field in an AttrValue, and how to read that.
_FIELDS: dict[str, tuple[str, Any]] = {
    "bool": ("b", bool),
    "float": ("f", float),
    "func": ("func", lambda function: function.name),
    "int": ("i", int),
    "shape": ("shape", _shape),
    "string": ("s", lambda text: text.decode(errors="replace")),
    "tensor": ("tensor", tf.make_ndarray),
    "type": ("type", tf.as_dtype),
}


def _decoded(value: Any, kind: str) -> Any:
    field, read = _FIELDS[kind.removeprefix("list(").removesuffix(")")]
    if kind.startswith("list"):
        return [read(item) for item in getattr(value.list, field)]
    return read(getattr(value, field))
