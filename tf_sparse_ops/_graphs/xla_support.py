"""Finds our ops in a traced graph, and those among them that would stop XLA."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def our_op_types(graph: tf.Graph) -> set[str]:
    """Of this package's ops in the graph and in the functions that it calls, needed or not."""
    definition = graph.as_graph_def()
    nodes = list(definition.node)
    for function in definition.library.function:
        nodes.extend(function.node_def)
    return {node.op for node in nodes if node.op.startswith("SparseOps>")}


def ops_that_stop_xla(
    graph: tf.Graph, is_compiled: bool, lacks_xla_kernel: Callable[[str], bool]
) -> set[str]:
    """The types of the ops in a finished trace that XLA will have to compile, and cannot.

    An op whose results are unused does not count, since it is pruned before XLA sees it. If the
    graph itself is not compiled, only the compiled functions that it calls count.
    """
    definition = graph.as_graph_def()
    roots = [tensor.name for tensor in graph.outputs]
    roots += [f"^{op.name}" for op in graph.control_outputs]
    search = _Search(
        {function.signature.name: function for function in definition.library.function},
        lacks_xla_kernel,
    )
    search.visit_nodes(definition.node, roots, is_compiled)
    return search.found


@dataclasses.dataclass
class _Search:
    """Walks from a graph's results back to its inputs, and into the functions on the way.

    Tensors are named `node` or `node:1` in a graph, and `node:output:1` in a function. `^node`
    means that the node must run, though nothing reads it.
    """

    functions: dict[str, Any]
    lacks_xla_kernel: Callable[[str], bool]
    found: set[str] = dataclasses.field(default_factory=set)

    def visit_nodes(self, nodes: Any, roots: list[str], is_compiled: bool) -> set[str]:
        """Returns the names of all tensors that `roots` depend on."""
        nodes_by_name = {node.name: node for node in nodes}
        pending, needed = list(roots), set()
        while pending:
            tensor = pending.pop()
            if tensor in needed:
                continue
            needed.add(tensor)
            node = nodes_by_name.get(tensor.removeprefix("^").partition(":")[0])
            if node is None:  # It is an argument of the function.
                continue
            if node.op in _CALLS:
                pending.extend(self._visit_call(node, tensor, is_compiled))
            else:
                self._visit_op(node, is_compiled)
                pending.extend(node.input)
        return needed

    def _visit_op(self, node: Any, is_compiled: bool) -> None:
        if is_compiled and self.lacks_xla_kernel(node.op):
            self.found.add(node.op)
        # XLA compiles every result of a loop and of each branch, whether or not it is read.
        for value in node.attr.values():
            for reference in [value.func] if value.HasField("func") else value.list.func:
                function = self.functions[reference.name]
                self._visit_function(function, function.signature.output_arg, is_compiled)

    def _visit_call(self, node: Any, tensor: str, is_compiled: bool) -> list[str]:
        """Returns the inputs that a call needs for one output, since XLA inlines and prunes it."""
        function = self.functions[node.attr["f"].func.name]
        if "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b:
            is_compiled = True
        outputs = []
        if not tensor.startswith("^"):
            index = int(tensor.rpartition(":")[2]) if ":" in tensor else 0
            outputs.append(function.signature.output_arg[index])
        needed = self._visit_function(function, outputs, is_compiled)
        arguments = function.signature.input_arg
        used = [node.input[i] for i, argument in enumerate(arguments) if argument.name in needed]
        return used + node.input[len(arguments) :]

    def _visit_function(self, function: Any, outputs: Any, is_compiled: bool) -> set[str]:
        roots = [function.ret[output.name] for output in outputs]
        roots += [f"^{name}" for name in function.control_ret.values()]
        return self.visit_nodes(function.node_def, roots, is_compiled)
