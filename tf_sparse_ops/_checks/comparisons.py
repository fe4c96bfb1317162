"""Says what is compared with what, and turns a case into its outcomes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_sparse_ops._checks.cases import Case
from tf_sparse_ops._checks.differences import difference
from tf_sparse_ops._checks.running import CPU, OpError, Run, Runner, run_case
from tf_sparse_ops._checks.tolerances import BETWEEN_KERNELS


class Comparison(NamedTuple):
    subject: Runner
    reference: Runner

    def applies_to(self, case: Case) -> bool:
        if self.reference.plain:
            convolves = any(op.startswith("SparseConv") for op in case.ops)
            return convolves and case.dtype != tf.float64
        if self.subject.tf32 and case.dtype != tf.float32:
            return False
        return case.has_portable_form or not self.reference.portable

    def compares_gradients(self, dtype: tf.DType) -> bool:
        """In a half type, the gradients of the portable forms are no reference.

        TensorFlow derives them. It sums in that type, and shares a gradient between tied maxima,
        which are common there.
        """
        return not (self.reference.portable and dtype in (tf.float16, tf.bfloat16))

    def tolerance(self, dtype: tf.DType) -> float:
        """Any dtype but the floats must be equal."""
        return BETWEEN_KERNELS.get("tf32" if self._uses_tf32(dtype) else dtype.name, 0.0)

    def dtype_name(self, dtype: tf.DType) -> str:
        return "float32 with TF32" if self._uses_tf32(dtype) else dtype.name

    def _uses_tf32(self, dtype: tf.DType) -> bool:
        return self.subject.tf32 and dtype == tf.float32


def comparisons_on(device: str) -> list[Comparison]:
    """Against the CPU, with TF32 and without, and the tuned convolution against the plain one."""
    return [
        Comparison(Runner(device), Runner(CPU)),
        Comparison(Runner(device, tf32=True), Runner(CPU)),
        Comparison(Runner(device, tf32=True), Runner(device, plain=True)),
    ]


def cpu_against_portable_forms() -> Comparison:
    return Comparison(Runner(CPU), Runner(CPU, portable=True))


class Failure(NamedTuple):
    """A row of the report."""

    device: str
    ops: Collection[str]  # One of these is at fault.
    case: str
    dtype: str
    problem: str


class Outcome(NamedTuple):
    """Of one case in one comparison."""

    comparison: Comparison
    dtype: tf.DType
    ops: frozenset[str]  # Those that were checked.
    error: float
    failure: Failure | None


class _Finding(NamedTuple):
    ops: frozenset[str]
    error: float
    problem: str | None = None


def outcomes_of(case: Case, comparisons: Sequence[Comparison]) -> list[Outcome]:
    """An exception becomes a failure, so that the other cases still run."""
    references: dict[Runner, Run] = {}
    outcomes = []
    for comparison in comparisons:
        if not comparison.applies_to(case):
            continue
        running = comparison.reference
        try:
            with tf.device(CPU):
                inputs = case.make_inputs()
            if running not in references:
                references[running] = run_case(case, inputs, running)
            expected = references[running]
            running = comparison.subject
            first = run_case(case, inputs, running, expected.upstream)
            second = run_case(case, inputs, running, expected.upstream)
            finding = _judge(case, comparison, first, second, expected)
        except OpError as error:
            finding = _Finding(frozenset([error.op]), float("inf"), str(error))
        except Exception as error:
            finding = _Finding(case.ops, float("inf"), f"{type(error).__name__}: {error}")

        failure = None
        if finding.problem:
            dtype = comparison.dtype_name(case.dtype)
            device = running.name
            if running == comparison.subject and comparison.reference.plain:
                device += " against its plain kernel"
            failure = Failure(device, finding.ops, case.name, dtype, finding.problem)
        checked = case.ops | finding.ops
        outcomes.append(Outcome(comparison, case.dtype, checked, finding.error, failure))
    return outcomes


def _judge(case: Case, comparison: Comparison, first: Run, second: Run, expected: Run) -> _Finding:
    """Stops at the first wrong value. Results come first, since wrong ones spoil the gradients."""
    largest = 0.0
    for name, wanted in expected.values.items():
        if name.startswith("gradient") and not comparison.compares_gradients(case.dtype):
            continue
        if name not in first.values:
            return _Finding(first.ops, float("inf"), f"{name} is missing")
        array, ops = first.values[name]
        error, problem = difference(array, wanted.array, comparison.tolerance(case.dtype))
        largest = max(largest, error)
        if problem:
            return _Finding(ops, largest, f"{name} {problem}")
        if name not in second.values or second.values[name].array.tobytes() != array.tobytes():
            return _Finding(ops, largest, f"{name} has other bits in a second run")
    if case.ops - first.ops:
        return _Finding(case.ops - first.ops, largest, "did not run")
    return _Finding(first.ops, largest)
