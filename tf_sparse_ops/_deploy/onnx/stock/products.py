"""Products of matrices and vectors."""

import string

import numpy as np

from tf_sparse_ops._deploy.onnx.builder import Builder, Untranslatable, Value
from tf_sparse_ops._deploy.onnx.stock.rules import Node, Rules, product, reshaped

RULES = Rules()


def multiplied(g: Builder, left: Value, right: Value) -> Value:
    if left.dtype == np.float32:
        return g.MatMul(left, right)

    # Old runtimes fuse a product with the ops around it, into one that they have only in float32.
    def set_apart(x: Value) -> Value:
        return reshaped(g, x, g.Shape(x))

    return set_apart(g.MatMul(set_apart(left), set_apart(right)))


@RULES.of("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _matmul(g: Builder, node: Node) -> Value:
    flags = ("transpose_a", "transpose_b") if node.op == "MatMul" else ("adj_x", "adj_y")
    factors = []
    for factor, flag in zip(node.inputs, flags, strict=True):
        if node.attrs[flag]:
            *leading, rows, columns = range(factor.rank)
            factor = g.Transpose(factor, perm=[*leading, columns, rows])
        factors.append(g.cast(factor, node.dtype))
    return multiplied(g, *factors)


@RULES.of("Einsum")
def _einsum(g: Builder, node: Node) -> Value:
    """As one matrix product. The runtime's own Einsum crashes on an empty tensor."""
    terms, wanted = _spelled_out(node)
    if len(terms) != 2 or any(len(set(term)) < len(term) for term in (*terms, wanted)):
        raise Untranslatable("has a translation only for two tensors with no repeated axis")
    first, second = terms
    batch = [axis for axis in first if axis in second and axis in wanted]
    summed = [axis for axis in first if axis in second and axis not in wanted]
    rows, columns = (
        [axis for axis in own if axis not in other] for own, other in (terms, terms[::-1])
    )
    if not {*rows, *columns} <= set(wanted):
        raise Untranslatable("has no translation for a sum over an axis of only one tensor")

    def sizes(side: int, axes: list[str]) -> Value:
        return g.Gather(g.Shape(node.inputs[side]), [terms[side].index(axis) for axis in axes])

    def as_matrices(side: int, down: list[str], across: list[str]) -> Value:
        moved = _in_order(g, node.inputs[side], list(terms[side]), batch + down + across)
        return reshaped(
            g,
            moved,
            sizes(side, batch),
            product(g, sizes(side, down)),
            product(g, sizes(side, across)),
        )

    matrices = multiplied(g, as_matrices(0, rows, summed), as_matrices(1, summed, columns))
    result = reshaped(g, matrices, g.Shape(matrices, end=-2), sizes(0, rows), sizes(1, columns))
    return _in_order(g, result, batch + rows + columns, list(wanted))


def _spelled_out(node: Node) -> tuple[list[str], str]:
    """The axes of each input and of the output, with a digit for each that `...` stands for."""
    given, wanted = node.attrs["equation"].split("->")
    terms = given.split(",")
    counts = [
        x.rank - len(term.replace("...", "")) for x, term in zip(node.inputs, terms, strict=True)
    ]

    def digits(count: int) -> str:
        return string.digits[len(string.digits) - count :]

    spelled = [
        term.replace("...", digits(count)) for term, count in zip(terms, counts, strict=True)
    ]
    return spelled, wanted.replace("...", digits(max(counts)))


def _in_order(g: Builder, x: Value, axes: list[str], wanted: list[str]) -> Value:
    return x if axes == wanted else g.Transpose(x, perm=[axes.index(axis) for axis in wanted])


@RULES.of("Cross")
def _cross(g: Builder, node: Node) -> Value:
    def term(first: list[int], second: list[int]) -> Value:
        return g.Mul(
            g.Gather(node.inputs[0], first, axis=-1), g.Gather(node.inputs[1], second, axis=-1)
        )

    return g.Sub(term([1, 2, 0], [2, 0, 1]), term([2, 0, 1], [1, 2, 0]))
