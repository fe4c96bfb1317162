"""Puts an ONNX graph together, node by node."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 18
# The domain of our ops, and the version of their nodes' form, as in cc/onnxruntime/library.cc.
DOMAIN, FORMAT = "tf_sparse_ops", 1

# Of the standard ops that the rules use, ONNX Runtime 1.20 lacks these in float64.
ONLY_IN_FLOAT32 = frozenset({"Atan", "AveragePool", "Conv", "ConvTranspose", "Erf", "Resize"})
_COMPARISONS = {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_GIVE_INT64 = {"ArgMax", "ArgMin", "NonZero", "Shape", "Size"}


class Untranslatable(Exception):
    """Raised by an op's rule. The message ends a sentence that starts with the op's name."""


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the ONNX graph. Only those that stand for one of TensorFlow's have a `shape`."""

    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...] | None = None
    constant: Any = None  # An array if it is known, or for a variable its handle.

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def rank(self) -> int:
        if self.shape is None:
            raise Untranslatable("has a tensor of unknown rank")
        return len(self.shape)

    def known(self) -> Any:
        """Its value as Python numbers, for a setting such as an axis."""
        if self.constant is None:
            raise Untranslatable("has a setting that depends on the data")
        return self.constant.tolist()


def value_info(
    value: Value, sizes: Sequence[int | str | None] | None = None
) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(value.name, element, sizes or value.shape)


class Builder:
    """Has a method for each standard op, such as `Add(x, 1)`.

    Among its arguments, a list becomes a constant of int64, and a number takes the type of the
    first value that is not boolean. So does the result, unless the op decides that itself.
    """

    def __init__(self, outer: "Builder | None" = None) -> None:
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()
        self._constants: dict[str, np.ndarray] = outer._constants if outer else {}
        self._used: set[str] = outer._used if outer else set()
        self._nodes: list[onnx.NodeProto] = []
        self._declared: list[onnx.ValueInfoProto] = []
        self.origin = ""  # Nodes are named after it, which makes the runtime's errors traceable.

    def new_name(self) -> str:
        return f"tso/{next(self._numbers)}"

    def constant(self, values: Any, dtype: Any = None) -> Value:
        array = np.asarray(values, dtype)
        value = Value(self.new_name(), array.dtype, array.shape, array)
        self._constants[value.name] = array
        return value

    def add(
        self,
        op: str,
        inputs: Sequence[Value | None],
        outputs: Sequence[Value],
        attributes: dict[str, Any],
        domain: str = "",
    ) -> None:
        names = ["" if value is None else value.name for value in inputs]
        self._used.update(names)
        name = f"{self.origin}#{next(self._numbers)}"
        node = helper.make_node(op, names, [value.name for value in outputs], name, domain=domain)
        for key, setting in attributes.items():
            kind = onnx.AttributeProto.INTS if isinstance(setting, list) and not setting else None
            node.attribute.append(helper.make_attribute(key, setting, attr_type=kind))
        self._nodes.append(node)

    def __getattr__(self, op: str) -> Callable[..., Value]:
        def add_node(*arguments: Any, **attributes: Any) -> Value:
            types = [each.dtype for each in arguments if isinstance(each, Value)]
            leading = types[1:] if op == "Where" else types
            dtype = leading[0] if leading else np.dtype(np.int64)
            if op in ONLY_IN_FLOAT32 and dtype != np.float32:
                raise Untranslatable(f"needs {op} in {dtype}, which ONNX Runtime lacks")
            inputs = [self._as_value(each, dtype) for each in arguments]
            if op in _COMPARISONS or op in _GIVE_INT64:
                dtype = np.dtype(bool if op in _COMPARISONS else np.int64)
            output = Value(self.new_name(), dtype)
            self.add(op, inputs, [output], attributes)
            return output

        if not op[0].isupper():
            raise AttributeError(op)
        return add_node

    def _as_value(self, argument: Any, dtype: np.dtype) -> Value | None:
        if argument is None or isinstance(argument, Value):
            return argument
        return self.constant(argument, np.int64 if isinstance(argument, list) else dtype)

    def cast(self, value: Value, dtype: Any) -> Value:
        if value.dtype == dtype:
            return value
        if value.constant is not None:
            return self.constant(value.constant.astype(dtype))
        output = Value(self.new_name(), np.dtype(dtype), value.shape)
        self.add("Cast", [value], [output], {"to": helper.np_dtype_to_tensor_dtype(output.dtype)})
        return output

    def own_op(
        self,
        op: str,
        inputs: Sequence[tuple[str, Value]],
        outputs: Sequence[tuple[Any, Any]],
        **attributes: Any,
    ) -> list[Value]:
        """A node of our library. The runtime cannot infer the dtypes and shapes in `outputs`."""
        values = [Value(self.new_name(), np.dtype(dtype), shape) for dtype, shape in outputs]
        names = " ".join(name for name, _ in inputs)
        attributes |= {"inputs": names, "format": FORMAT}
        self.add(op, [value for _, value in inputs], values, attributes, DOMAIN)
        self._declared += map(value_info, values)
        return values

    def require(self, condition: Value, message: str) -> None:
        """The model fails unless all of `condition` is true.

        The runtime runs every node of a graph, whether or not its result is read.
        """
        self.own_op("Assert", [("condition", condition)], [(bool, ())], message=message)

    def graph(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, name, inputs, outputs, value_info=self._declared)

    def initializers(self) -> list[onnx.TensorProto]:
        """The constants that a node reads, here or in a branch."""
        return [
            numpy_helper.from_array(array, name)
            for name, array in self._constants.items()
            if name in self._used
        ]
