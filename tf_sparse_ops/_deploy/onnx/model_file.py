"""From a traced model to the bytes of a checked ONNX file."""

import re
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
from onnx import helper

from tf_sparse_ops._deploy.onnx.builder import DOMAIN, OPSET, Builder, Value, value_info
from tf_sparse_ops._deploy.onnx.interface import TracedExport
from tf_sparse_ops._deploy.onnx.source_graph import SourceGraph
from tf_sparse_ops._deploy.onnx.translator import TranslationError, Translator
from tf_sparse_ops.layers.nesting import all_layers

_IR_VERSION = 8  # That of the opset, so that old runtimes read the file.
_MOST_BYTES = 2**31 - 2**24  # Of weights. A protocol buffer holds under 2 GiB.


def model_file(traced: TracedExport) -> bytes:
    function, builder = traced.function, Builder()
    inputs = [
        _end(name, tensor)
        for name, tensor in zip(traced.input_names, function.inputs, strict=False)
    ]
    outputs = [
        _end(name, tensor)
        for name, tensor in zip(traced.output_names, function.outputs, strict=True)
    ]
    captured = [_captured(builder, tensor) for tensor in function.captured_inputs]
    source = SourceGraph(function.graph)
    try:
        results = Translator(source, builder).translate(source.main(), [*inputs, *captured])
    except TranslationError as error:
        raise ValueError(
            f"The model cannot be exported to ONNX: the op {error.op} in the layer "
            f"{_layer_of(error.scope, traced.model)!r} {error}. Its whole name is {error.scope}. "
            "Write that step with other ops, or use `model.export` or `tso.export_portable`."
        ) from None
    builder.origin = "output"
    for result, output in zip(results, outputs, strict=True):
        builder.add("Identity", [result], [output], {})

    graph = builder.graph(
        traced.model.name, [*map(_described, inputs)], [*map(_described, outputs)]
    )
    weights = builder.initializers()
    if sum(len(weight.raw_data) for weight in weights) > _MOST_BYTES:
        raise ValueError("The model's weights take over 2 GB, which is the limit of an ONNX file.")
    graph.initializer.extend(weights)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, 1)]
    model = helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name=DOMAIN
    )
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def _end(name: str, tensor: tf.Tensor) -> Value:
    """An input or an output of the file."""
    if tensor.shape.rank is None or not (tensor.dtype.is_numeric or tensor.dtype.is_bool):
        raise ValueError(
            f"An ONNX file's `{name}` must be numbers with a known count of axes, but is "
            f"{tensor.dtype.name} of shape {tensor.shape}."
        )
    return Value(name, np.dtype(tensor.dtype.as_numpy_dtype), tuple(tensor.shape.as_list()))


def _described(end: Value) -> onnx.ValueInfoProto:
    """Each open size has its own name, since the runtime takes equal names for equal sizes."""
    sizes = [
        f"{end.name}_axis_{axis}" if size is None else size
        for axis, size in enumerate(end.shape or ())
    ]
    return value_info(end, sizes)


def _captured(builder: Builder, tensor: Any) -> Value:
    if tensor.dtype in (tf.resource, tf.variant):
        return Value("", np.dtype(object), constant=tensor)
    return builder.constant(tensor.numpy(), tensor.dtype.as_numpy_dtype)


def _layer_of(scope: str, model: keras.Model) -> str:
    """The innermost layer in an op's name. TensorFlow ends each layer's part with a number."""
    names = {layer.name for layer in all_layers(model)}
    for part in reversed(scope.split("/")[:-1]):
        for name in (re.sub(r"_\d+$", "", part), part):
            if name in names:
                return name
    return model.name
