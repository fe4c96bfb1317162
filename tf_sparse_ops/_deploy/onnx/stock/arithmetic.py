"""Ops that work value by value."""

import functools
import math
from typing import Any

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Value
from tf_sparse_ops._deploy.onnx.stock.rules import (
    Node,
    Rules,
    is_nan,
    larger,
    select,
    smaller,
)

RULES = Rules()

_RENAMED = {
    **{
        name: name
        for name in (
            "Abs",
            "Add",
            "Ceil",
            "Equal",
            "Exp",
            "Floor",
            "Greater",
            "Less",
            "Log",
            "Mul",
            "Neg",
            "Pow",
            "Reciprocal",
            "Round",
            "Sin",
            "Sub",
            "Tanh",
            "BitwiseAnd",
            "BitwiseOr",
            "BitwiseXor",
        )
    },
    "AddV2": "Add",
    "GreaterEqual": "GreaterOrEqual",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "RealDiv": "Div",
    "Rint": "Round",
}
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _in_float32(g: Builder, op: str, x: Value) -> Value:
    """For a bounded function that the runtime lacks in float64. It is then right to about 1e-7."""
    return g.cast(getattr(g, op)(g.cast(x, np.float32)), x.dtype)


def _erf(g: Builder, x: Value) -> Value:
    return g.Where(is_nan(g, x), x, _in_float32(g, "Erf", x))  # Old runtimes lose a NaN.


def _sqrt(g: Builder, x: Value) -> Value:
    return g.Where(g.Equal(x, math.inf), x, g.Sqrt(x))  # Old runtimes give NaN there.


def _is_finite(g: Builder, x: Value) -> Value:
    return g.Less(g.Abs(x), math.inf)


def _cos(g: Builder, x: Value) -> Value:
    return (
        g.Cos(x) if x.dtype == np.float32 else g.Sub(1, g.Mul(2, _square(g, g.Sin(g.Mul(x, 0.5)))))
    )


def _square(g: Builder, x: Value) -> Value:
    return g.Mul(x, x)


def _sign(g: Builder, x: Value) -> Value:
    return g.Where(g.Greater(x, 0), 1, g.Where(g.Less(x, 0), -1, x))


def _log1p(g: Builder, x: Value) -> Value:
    """The quotient undoes the rounding of 1 + x."""
    total = g.Add(x, 1)
    corrected = g.Mul(g.Log(total), g.Div(x, g.Sub(total, 1)))
    return g.Where(g.Or(g.Equal(total, 1), g.Equal(x, math.inf)), x, corrected)


def _expm1(g: Builder, x: Value) -> Value:
    power = g.Exp(x)
    near_zero = g.Mul(g.Tanh(g.Mul(x, 0.5)), g.Add(power, 1))
    return g.Where(g.Less(g.Abs(x), 0.5), near_zero, g.Sub(power, 1))


def _relu(g: Builder, x: Value) -> Value:
    return larger(g, x, 0)


def _elu(g: Builder, x: Value, alpha: float = 1.0) -> Value:
    return g.Where(g.Greater(x, 0), x, g.Mul(_expm1(g, x), alpha))


def _atan2(g: Builder, y: Value, x: Value) -> Value:
    """1 / v is negative for a negative zero too, which decides on which side of the cut it lies."""

    def is_negative(v: Value) -> Value:
        return g.Or(g.Less(v, 0), g.Less(g.Div(1, v), 0))

    across, up = g.Abs(x), g.Abs(y)
    slope = g.Where(
        g.Equal(up, 0),
        g.Mul(g.Min(across, 1), 0),
        g.Where(g.Equal(up, across), 1, g.Div(up, across)),
    )
    angle = _in_float32(g, "Atan", slope)
    if x.dtype == np.float64:  # One step of Newton's method restores the digits.
        error = g.Sub(g.Mul(g.Min(slope, 1e300), _cos(g, angle)), g.Sin(angle))
        angle = g.Add(
            angle, g.Div(error, g.Add(_cos(g, angle), g.Mul(g.Min(slope, 1e300), g.Sin(angle))))
        )
    angle = g.Where(is_negative(x), g.Sub(math.pi, angle), angle)
    return g.Where(is_negative(y), g.Neg(angle), angle)


def _divisor(g: Builder, y: Value) -> Value:
    """The runtime would crash on an integer divisor of 0."""
    if y.constant is not None and y.constant.all():
        return y
    is_zero = g.Equal(y, 0)
    g.require(g.Not(is_zero), "Integer division by zero")
    return g.Where(is_zero, 1, y)


def _floor_mod(g: Builder, x: Value, y: Value) -> Value:
    if not x.is_float:
        return g.Mod(x, _divisor(g, y))
    rest = g.Mod(x, y, fmod=1)
    has_other_sign = g.And(g.Not(g.Equal(rest, 0)), g.Xor(g.Less(rest, 0), g.Less(y, 0)))
    return g.Where(has_other_sign, g.Add(rest, y), rest)


def _floor_div(g: Builder, x: Value, y: Value) -> Value:
    if x.is_float:
        return g.Floor(g.Div(x, y))
    divisor = _divisor(g, y)
    return g.Div(g.Sub(x, g.Mod(x, divisor)), divisor)


def _left_shift(g: Builder, x: Value, bits: Value) -> Value:
    """ONNX shifts only unsigned integers. TensorFlow clamps the count."""
    width = 8 * x.dtype.itemsize
    powers = g.constant(np.left_shift(np.ones(width, x.dtype), np.arange(width, dtype=x.dtype)))
    return g.Mul(x, g.Gather(powers, smaller(g, _relu(g, bits), width - 1)))


def _right_shift(g: Builder, x: Value, bits: Value) -> Value:
    """The highest count has no power of two in the type, and leaves only the sign."""
    most = 8 * x.dtype.itemsize - 2
    power = _left_shift(g, g.constant(1, x.dtype), smaller(g, bits, most))
    shifted = g.Div(g.Sub(x, g.Mod(x, power)), power)
    return g.Where(g.Greater(bits, most), g.Neg(g.cast(g.Less(x, 0), x.dtype)), shifted)


# Each takes the builder, and then the inputs.
_FORMULAS: dict[str, Any] = {
    "AddN": lambda g, *terms: functools.reduce(g.Add, terms),
    "Atan": lambda g, x: _atan2(g, x, g.constant(1, x.dtype)),
    "Atan2": _atan2,
    "ClipByValue": lambda g, x, low, high: larger(g, smaller(g, x, high), low),
    "Cos": _cos,
    "DivNoNan": lambda g, x, y: g.Where(g.Equal(y, 0), 0, g.Div(x, y)),
    "Elu": _elu,
    "Erf": _erf,
    "Erfc": lambda g, x: g.Sub(1, _erf(g, x)),
    "Expm1": _expm1,
    "FloorDiv": _floor_div,
    "FloorMod": _floor_mod,
    "IsFinite": _is_finite,
    "IsInf": lambda g, x: g.Equal(g.Abs(x), math.inf),
    "IsNan": is_nan,
    "LeftShift": _left_shift,
    "Log1p": _log1p,
    "LogSoftmax": lambda g, x: g.LogSoftmax(x, axis=-1),
    "Maximum": larger,
    "Minimum": smaller,
    "MulNoNan": lambda g, x, y: g.Where(g.Equal(y, 0), 0, g.Mul(x, y)),
    "NotEqual": lambda g, x, y: g.Not(g.Equal(x, y)),
    "Relu": _relu,
    "Relu6": lambda g, x: smaller(g, _relu(g, x), 6),
    "RightShift": _right_shift,
    "Rsqrt": lambda g, x: g.Where(g.Equal(x, 0), g.Div(1, x), g.Reciprocal(_sqrt(g, x))),
    "SelectV2": select,
    "Selu": lambda g, x: g.Mul(_elu(g, x, _SELU_ALPHA), _SELU_SCALE),
    # The runtime's own Sigmoid rounds small results to 0, which would change their order.
    "Sigmoid": lambda g, x: g.Reciprocal(g.Add(g.Exp(g.Neg(x)), 1)),
    "Sign": _sign,
    "Softmax": lambda g, x: g.Softmax(x, axis=-1),
    "Softplus": lambda g, x: g.Add(_relu(g, x), _log1p(g, g.Exp(g.Neg(g.Abs(x))))),
    "Softsign": lambda g, x: g.Div(x, g.Add(g.Abs(x), 1)),
    "Sqrt": _sqrt,
    "Square": _square,
    "SquaredDifference": lambda g, x, y: _square(g, g.Sub(x, y)),
    "Tan": lambda g, x: g.Div(g.Sin(x), _cos(g, x)),
}


@RULES.of(*_RENAMED)
def _renamed(g: Builder, node: Node) -> Value:
    return getattr(g, _RENAMED[node.op])(*node.inputs)


@RULES.of(*_FORMULAS)
def _formula(g: Builder, node: Node) -> Value:
    return _FORMULAS[node.op](g, *node.inputs)


@RULES.of("Cast")
def _cast(g: Builder, node: Node) -> Value:
    return node.inputs[0]


@RULES.of("CheckNumerics")
def _check_numerics(g: Builder, node: Node) -> Value:
    g.require(_is_finite(g, node.inputs[0]), f"{node.attrs['message']}: a value is not finite.")
    return node.inputs[0]


@RULES.of("LeakyRelu")
def _leaky_relu(g: Builder, node: Node) -> Value:
    [x] = node.inputs
    return g.Where(g.Greater(x, 0), x, g.Mul(x, node.attrs["alpha"]))


@RULES.of("BiasAdd")
def _bias_add(g: Builder, node: Node) -> Value:
    x, bias = node.inputs
    if node.attrs["data_format"] == "NCHW":
        bias = g.Reshape(bias, [-1] + [1] * (x.rank - 2))
    return g.Add(x, bias)


@RULES.of("Select")
def _select_rows(g: Builder, node: Node) -> Value:
    """A vector of conditions chooses along the first axis."""
    condition, chosen, other = node.inputs
    if condition.rank == 1:
        condition = g.Reshape(condition, [-1] + [1] * (chosen.rank - 1))
    return select(g, condition, chosen, other)
