"""What a rule is, and the small steps that several rules share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Value


class Node(NamedTuple):
    op: str
    inputs: list[Value]
    attrs: dict[str, Any]
    dtype: np.dtype  # Of its first result. Each result is cast to its own type afterwards.


Rule = Callable[[Builder, Node], Value | Sequence[Value]]


class Rules(dict[str, Rule]):
    def of(self, *ops: str) -> Callable[[Rule], Rule]:
        """Decorates the rule for these ops."""

        def register(rule: Rule) -> Rule:
            self.update(dict.fromkeys(ops, rule))
            return rule

        return register


def as_vector(g: Builder, value: Value) -> Value:
    """Sizes or indices, as the int64 vector that ONNX's ops take."""
    return g.Reshape(g.cast(value, np.int64), [-1])


def sizes_of(g: Builder, value: Value, start: int = 0, end: int | None = None) -> Value:
    return g.Shape(value, start=start) if end is None else g.Shape(value, start=start, end=end)


def product(g: Builder, sizes: Value) -> Value:
    """A vector of one number. The 1 keeps the input from being empty."""
    return g.ReduceProd(joined(g, sizes, [1]), keepdims=1)


def joined(g: Builder, *vectors: Value | list[int]) -> Value:
    return g.Concat(*vectors, axis=0)


def reshaped(g: Builder, value: Value, *sizes: Value | list[int]) -> Value:
    """To sizes that are all given: a 0 is a size, and there is no -1."""
    return g.Reshape(value, joined(g, *sizes), allowzero=1)


def filled(g: Builder, number: Any, dtype: np.dtype, sizes: Value) -> Value:
    return g.Expand(g.constant(number, dtype), sizes)


def is_nan(g: Builder, x: Value) -> Value:
    return g.Not(g.Equal(x, x))


def select(g: Builder, condition: Value, chosen: Value, other: Value) -> Value:
    if chosen.dtype == bool:
        return g.Or(g.And(condition, chosen), g.And(g.Not(condition), other))
    return g.Where(condition, chosen, other)


def larger(g: Builder, x: Value, y: Any) -> Value:
    """The runtime's own Max and Min go wrong on some int64 values beyond int32."""
    return g.Max(x, y) if x.is_float else g.Where(g.Less(x, y), y, x)


def smaller(g: Builder, x: Value, y: Any) -> Value:
    return g.Min(x, y) if x.is_float else g.Where(g.Greater(x, y), y, x)


def lowest_and_highest(dtype: np.dtype) -> tuple[Any, Any]:
    """What a maximum and a minimum of nothing are."""
    return (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
