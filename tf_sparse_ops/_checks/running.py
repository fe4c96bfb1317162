"""Runs a case with its gradients on one device, and makes sure that the ops ran there."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._checks.cases import Case
from tf_sparse_ops._deploy.portable.export import STOCK_FORMS
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.records.index import all_records

CPU = "/device:CPU:0"
# Several times the rounding of bfloat16, for values of about 1.
_NEAR_ZERO = 0.05


class _WidenedConvolutions:
    """Runs convolutions of half types in float32. Without TF32, that is a GPU's plain kernel."""

    def __init__(self, library: Any) -> None:
        self._library = library

    def __getattr__(self, raw_name: str) -> Callable[..., Any]:
        op = getattr(self._library, raw_name)

        def widen(value: Any) -> Any:
            is_half = tf.is_tensor(value) and value.dtype in (tf.float16, tf.bfloat16)
            return tf.cast(value, tf.float32) if is_half else value

        def widened(features: tf.Tensor, *arguments: Any, **attrs: Any) -> tf.Tensor:
            arguments, attrs = tf.nest.map_structure(widen, (arguments, attrs))
            return tf.cast(op(widen(features), *arguments, **attrs), features.dtype)

        return widened if raw_name.startswith("sparse_ops_sparse_conv") else op


@dataclasses.dataclass(frozen=True)
class Runner:
    """One way to run the ops. A setting that chooses between kernels belongs here."""

    device: str
    tf32: bool = False
    portable: bool = False
    plain: bool = False  # Convolutions in every dtype keep off the tensor cores.

    @property
    def name(self) -> str:
        device = self.device.removeprefix("/device:")
        if self.plain:
            return f"{device} plain kernel"
        return "portable forms" if self.portable else device

    @contextlib.contextmanager
    def in_effect(self) -> Iterator[None]:
        tf32_before = tf.config.experimental.tensor_float_32_execution_enabled()
        tf.config.experimental.enable_tensor_float_32_execution(self.tf32)
        source = STOCK_FORMS if self.portable else raw_ops.source()
        if self.plain:
            source = _WidenedConvolutions(source)
        try:
            with tf.device(self.device), raw_ops.replaced_by(source):
                yield
        finally:
            tf.config.experimental.enable_tensor_float_32_execution(tf32_before)


class Value(NamedTuple):
    """A result or a gradient."""

    array: np.ndarray
    ops: frozenset[str]  # Those of the pass that made it, forward or backward.


class Run(NamedTuple):
    values: dict[str, Value]  # By names such as "result 0" and "gradient of kernel".
    upstream: Sequence[tf.Tensor]  # The gradients that the float results were given.
    ops: frozenset[str]


class OpError(Exception):
    """One of the library's ops raised an error, or ran on the wrong device."""

    def __init__(self, op: str, message: str) -> None:
        super().__init__(message)
        self.op = op


class _Watcher:
    """Stands in for the library. It notes which ops run, and refuses any that ran elsewhere.

    Soft placement stays on, since a GPU lacks some stock ops in some dtypes. It would also move one
    of our ops to the CPU without a word, and that would then match the CPU perfectly.
    """

    def __init__(self, device: str) -> None:
        self._library = raw_ops.source()
        self._device = _type_and_index(device)
        self.ops: set[str] = set()

    def __getattr__(self, raw_name: str) -> Callable[..., Any]:
        op = getattr(self._library, raw_name)
        [name] = [record.name for record in all_records() if record.is_named_in([raw_name])]

        def watched(*arguments: Any, **attrs: Any) -> Any:
            self.ops.add(name)
            try:
                outputs = op(*arguments, **attrs)
            except Exception as error:
                raise OpError(name, f"{type(error).__name__}: {error}") from error
            # A tensor's `device` is that of its op, even if the op keeps it in host memory.
            for output in filter(tf.is_tensor, tf.nest.flatten(outputs)):
                if _type_and_index(output.device) != self._device:
                    raise OpError(name, f"ran on {_type_and_index(output.device)}")
            return outputs

        return watched

    def take_ops(self) -> frozenset[str]:
        """Those that ran since the last call."""
        ops = frozenset(self.ops)
        self.ops.clear()
        return ops


def _type_and_index(device: str) -> str:
    spec = tf.DeviceSpec.from_string(device)
    return f"{spec.device_type}:{spec.device_index}"


def run_case(
    case: Case, inputs: Any, runner: Runner, upstream: Sequence[tf.Tensor] | None = None
) -> Run:
    """Pass the `upstream` of an earlier run to get gradients that can be compared with its own."""
    with tf.device(CPU):
        # Tables are remembered on tensors. New tensors make this run build its own.
        inputs = tf.nest.map_structure(lambda tensor: tf.constant(tensor.numpy()), inputs)
    sources = _floats_by_name(inputs)

    with runner.in_effect():
        watcher = _Watcher(runner.device)
        with raw_ops.replaced_by(watcher):
            with tf.GradientTape() as tape:
                tape.watch(sources)
                results = tf.nest.flatten(case.function(inputs), expand_composites=True)
            forward_ops = watcher.take_ops()
            floats = [result for result in results if result.dtype.is_floating]
            if upstream is None:
                upstream = _random_upstream(floats, case.bends_at_zero)
            gradients = {}
            # Results of other shapes are reported as that, and not as an error of a gradient's op.
            if floats and [x.shape for x in floats] == [x.shape for x in upstream]:
                gradients = tape.gradient(floats, sources, upstream)
            backward_ops = watcher.take_ops()

        values = {f"result {i}": Value(x.numpy(), forward_ops) for i, x in enumerate(results)}
        for name, gradient in gradients.items():
            if gradient is not None:
                array = tf.convert_to_tensor(gradient).numpy()
                values[f"gradient of {name}"] = Value(array, backward_ops or forward_ops)
    return Run(values, upstream, forward_ops | backward_ops)


def _floats_by_name(inputs: Any) -> dict[str, tf.Tensor]:
    """A grid's name stands for its features."""
    return {
        name: tensor
        for name, field in inputs._asdict().items()
        for tensor in tf.nest.flatten(field)
        if tensor.dtype.is_floating
    }


def _random_upstream(results: Sequence[tf.Tensor], bends_at_zero: bool) -> list[tf.Tensor]:
    """Gradients for the results. Those of a loss would magnify the results' rounding."""
    rng = np.random.default_rng(0)
    upstream = []
    for result in results:
        values = rng.standard_normal(tuple(result.shape))
        if bends_at_zero:
            # Rounding may put such a result on either side of the bend, and both slopes are right.
            values[np.abs(result.numpy().astype(np.float64)) < _NEAR_ZERO] = 0
        upstream.append(tf.constant(values.astype(result.dtype.as_numpy_dtype)))
    return upstream
