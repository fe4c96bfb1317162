"""One of our ops as a node of the ONNX Runtime library. Every op with a record has this form."""

from collections.abc import Sequence

from tf_sparse_ops._deploy.onnx.builder import Builder, Value
from tf_sparse_ops._deploy.onnx.source_graph import SourceNode
from tf_sparse_ops._ops.records.index import records_by_type


def add_own_op(builder: Builder, node: SourceNode, inputs: Sequence[Value]) -> list[Value]:
    # Types and the lengths of lists follow from the node's tensors.
    arguments = [*node.definition.input_arg, *node.definition.output_arg]
    counts = {argument.number_attr for argument in arguments}
    attributes = {
        attr.name: " ".join(node.attrs[attr.name])
        if attr.type == "list(string)"
        else node.attrs[attr.name]
        for attr in node.definition.attr
        if attr.type != "type" and attr.name not in counts
    }
    named_inputs = list(zip(node.input_names, inputs, strict=True))
    return builder.own_op(records_by_type()[node.op].name, named_inputs, node.outputs, **attributes)
