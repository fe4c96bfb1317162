"""A recorded call of a raw op as an ONNX file of one node, which a test may then damage."""

import dataclasses

import numpy as np
import tensorflow as tf
from onnx import helper

import tf_sparse_ops as tso
from tests.gpu.registry import op_signature
from tf_sparse_ops._deploy.onnx.builder import DOMAIN, FORMAT, OPSET, Builder, Value, value_info
from tf_sparse_ops._ops.records.index import PREFIX, records_by_type

_LIBRARY = tf.load_op_library(tso.library_path())


def native_op(name):
    [raw_name] = [
        each
        for each in dir(_LIBRARY)
        if each.islower() and records_by_type()[PREFIX + name].is_named_in([each])
    ]
    return getattr(_LIBRARY, raw_name)


def with_tensors(name, arguments):
    """A call's numbers and arrays as tensors, so that both hosts get the very same inputs."""

    def tensor(value, argument):
        return value if tf.is_tensor(value) else tf.convert_to_tensor(value, argument.type or None)

    return arguments | {
        each.name: [tensor(part, each) for part in arguments[each.name]]
        if each.number_attr
        else tensor(arguments[each.name], each)
        for each in op_signature(name).input_arg
    }


@dataclasses.dataclass
class Node:
    name: str
    inputs: list[np.ndarray]
    attributes: dict
    output_types: list[np.dtype]
    native_outputs: list[tf.Tensor]

    @classmethod
    def of(cls, name, arguments, outputs=None):
        """`outputs` give the types, for a call that TensorFlow refuses."""
        signature, inputs, names = op_signature(name), [], []
        arguments = with_tensors(name, arguments)
        for argument in signature.input_arg:
            tensors = tf.nest.flatten(arguments[argument.name])
            inputs += [np.asarray(tensor.numpy()) for tensor in tensors]
            names += [argument.name] * len(tensors)
        attributes = {"inputs": " ".join(names), "format": FORMAT}
        for attr in signature.attr:
            if attr.name in arguments and attr.type != "type":
                attributes[attr.name] = _attribute(arguments[attr.name], attr.type)
        if outputs is None:
            outputs = tf.nest.flatten(native_op(name)(**arguments))
        return cls(
            name, inputs, attributes, [np.dtype(x.dtype.as_numpy_dtype) for x in outputs], outputs
        )

    def file(self, only_sizes=False):
        """The inputs are in the file. NumPy has no bfloat16, so such outputs become float32."""
        builder = Builder()
        outputs = [Value(builder.new_name(), dtype) for dtype in self.output_types]
        builder.add(
            self.name, [*map(builder.constant, self.inputs)], outputs, self.attributes, DOMAIN
        )
        results = [
            builder.Shape(x)
            if only_sizes
            else builder.Identity(builder.cast(x, np.float32) if x.dtype.name == "bfloat16" else x)
            for x in outputs
        ]
        graph = builder.graph("node", [], [*map(value_info, results)])
        graph.value_info.extend(map(value_info, outputs))
        graph.initializer.extend(builder.initializers())
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def _attribute(value, kind):
    if kind == "list(string)":
        return " ".join(map(str, value))
    if kind == "list(int)":
        return [int(each) for each in value]
    return float(value) if kind == "float" else value
