"""TensorFlow's own ops as ONNX's. A rule must give TensorFlow's result on any input, or refuse.

ONNX Runtime has few kernels for narrow types. So a rule sees only bool, int32, int64, float32 and
float64: other inputs are widened, and the results rounded back, as TensorFlow's own kernels do.
"""

from collections.abc import Sequence

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Untranslatable, Value
from tf_sparse_ops._deploy.onnx.source_graph import SourceNode
from tf_sparse_ops._deploy.onnx.stock import (
    arithmetic,
    images,
    indexing,
    products,
    reductions,
    shapes,
)
from tf_sparse_ops._deploy.onnx.stock.rules import Node, Rule

RULES: dict[str, Rule] = {
    op: rule
    for module in (arithmetic, images, indexing, products, reductions, shapes)
    for op, rule in module.RULES.items()
}

_WIDER = dict.fromkeys(["float16", "bfloat16"], "float32")
_WIDER |= dict.fromkeys(["int8", "uint8", "int16", "uint16"], "int32") | {"uint32": "int64"}
_WIDE = {"bool", "int32", "int64", "float32", "float64"}


def translate(builder: Builder, node: SourceNode, inputs: Sequence[Value]) -> list[Value]:
    if node.op == "Bitcast" and node.outputs[0][0].itemsize == inputs[0].dtype.itemsize:
        return builder.own_op("Bitcast", [("values", inputs[0])], node.outputs)
    if node.op not in RULES:
        raise Untranslatable("has no translation")
    widened = [builder.cast(value, _wide(value.dtype)) for value in inputs]
    results = RULES[node.op](builder, Node(node.op, widened, node.attrs, _wide(node.outputs[0][0])))
    listed = [results] if isinstance(results, Value) else results
    return [
        builder.cast(value, dtype) for value, (dtype, _) in zip(listed, node.outputs, strict=True)
    ]


def _wide(dtype: np.dtype) -> np.dtype:
    name = _WIDER.get(dtype.name, dtype.name)
    if name not in _WIDE:
        raise Untranslatable(f"has no translation in {name}")
    return np.dtype(name)
