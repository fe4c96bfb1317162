"""What a case is, and the cases that the records' examples make."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.records.index import all_records, examples
from tf_sparse_ops._ops.records.inputs import make_inputs

# There are as many boxes as points in a sample, and one example takes all pairs of them.
_POINTS_PER_SAMPLE = 500


@dataclasses.dataclass(frozen=True)
class Case:
    """One call in one dtype. Its results and its gradients are compared.

    Attributes:
        name: For the report.
        dtype: Decides the tolerance.
        ops: The names of the ops that it must run.
        make_inputs: Returns a named tuple of tensors and grids, with values of about 1.
        function: Takes that tuple, and returns tensors in any nesting.
    """

    name: str
    dtype: tf.DType
    ops: frozenset[str]
    make_inputs: Callable[[], Any]
    function: Callable[[Any], Any]

    @property
    def has_portable_form(self) -> bool:
        """A gradient's op needs no form, unless a case calls it directly, with no other op."""
        return any(
            record.needs_portable_form for record in all_records() if record.name in self.ops
        )

    @property
    def bends_at_zero(self) -> bool:
        return any(record.bends_at_zero for record in all_records() if record.name in self.ops)


def example_cases(points: int) -> list[Case]:
    """Each example in each of its dtypes, on inputs of about `points` rows."""
    samples = max(2, points // _POINTS_PER_SAMPLE)
    per_sample = points // samples
    side = math.ceil(math.sqrt(2 * per_sample))  # About two cells in five are then sites.
    cases = []
    for example, dtypes in examples().items():
        records = [record for record in all_records() if example in record.examples]
        for dtype in dtypes:
            ops = frozenset(record.name for record in records if dtype in record.example_dtypes)
            inputs = functools.partial(make_inputs, dtype, samples, per_sample, side)
            cases.append(Case(example.__name__, dtype, ops, inputs, example))
    return cases
