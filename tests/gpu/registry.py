"""Reads TensorFlow's registries of ops and kernels, which have no public interface."""

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import kernels, op_def_registry

from tf_sparse_ops._ops.records.index import PREFIX, all_records


def _our_kernels():
    return [k for k in kernels.get_all_registered_kernels().kernel if k.op.startswith(PREFIX)]


def registered_ops():
    return {kernel.op.removeprefix(PREFIX) for kernel in _our_kernels()}


def op_signature(name):
    return op_def_registry.get(PREFIX + name)


def op_signatures():
    return op_def_pb2.OpList(op=[op_signature(name) for name in sorted(registered_ops())])


def _serves(kernel, dtype):
    """`dtype` is `None` for an op without a `T`, whose kernel must then have no constraint."""
    wanted = None if dtype is None else dtype.as_datatype_enum
    return all(wanted in constraint.allowed_values.list.type for constraint in kernel.constraint)


def check_registry(is_gpu_kernel):
    """Each op has exactly one such kernel for each dtype, with its record's host arguments."""
    gpu_kernels = [kernel for kernel in _our_kernels() if is_gpu_kernel(kernel)]
    assert {record.name for record in all_records()} == registered_ops()
    for record in all_records():
        for dtype in record.dtypes or [None]:
            found = [k for k in gpu_kernels if k.op == PREFIX + record.name and _serves(k, dtype)]
            assert len(found) == 1, f"{record.name} has {len(found)} GPU kernels for {dtype!r}."
            expected = set(record.host_memory)
            if dtype is tf.int32:
                expected.update(record.int32_host_memory)
            actual = set(found[0].host_memory_arg)
            assert actual == expected, f"{record.name} keeps {actual} on the host, not {expected}."


def has_xla_kernel(name):
    devices = {kernel.device_type for kernel in _our_kernels() if kernel.op == PREFIX + name}
    return "XLA_CPU_JIT" in devices
