"""Reads TensorFlow's registries of ops and kernels, which have no public interface."""

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import kernels, op_def_registry

from tests.ops.arrays.test_concat import EVERY_DTYPE

# The arguments that must lie in host memory, and no others.
HOST_MEMORY = {
    "AppendSites": {"shapes", "output_shape"},
    "BatchNorm": {"epsilon", "negative_slope"},
    "BatchNormGrad": {"epsilon", "negative_slope"},
    "Broadcast": {"shape"},
    "CheckGrids": {"shapes"},
    "Concat": {"axis"},
    "FromCoords": {"given_shape", "shape"},
    "FromDense": {"threshold", "offset", "given_shape", "shape"},
    "GlobalPool": {"shape"},
    "Match": {"shape", "other_shape"},
    "Prune": {"shape"},
    "ReducePoints": {"num_sites"},
    "ReverseRulebook": {"num_inputs"},
    "Rulebook": {"shape", "target_shape", "output_shape"},
    "ScatterRows": {"num_rows"},
    "SparseConvBatchNorm": {"epsilon", "negative_slope"},
    "Split": {"sizes", "axis"},
    "ToDense": {"shape"},
    "Voxelize": {"voxel_size", "bounds", "row_splits", "shape"},
}
# Like the stock ops, these keep int32 data on the host.
INT32_DATA = {"Concat": "values", "Split": "value", "Unpack": "value"}


def _our_kernels():
    return [k for k in kernels.get_all_registered_kernels().kernel if k.op.startswith("SparseOps>")]


def registered_ops():
    return {kernel.op.removeprefix("SparseOps>") for kernel in _our_kernels()}


def op_signatures():
    names = sorted(registered_ops())
    return op_def_pb2.OpList(op=[op_def_registry.get(f"SparseOps>{name}") for name in names])


def _dtypes(op):
    for attr in op_def_registry.get(op).attr:
        if attr.name == "T":
            return attr.allowed_values.list.type or [
                d.as_datatype_enum for d in EVERY_DTYPE if d != tf.string
            ]
    return [None]


def check_registry(is_gpu_kernel):
    """Each op has exactly one such kernel for each numeric dtype."""
    ours = _our_kernels()
    assert set(HOST_MEMORY) < registered_ops()
    for name in registered_ops():
        op = f"SparseOps>{name}"
        for dtype in _dtypes(op):
            [kernel] = [
                k
                for k in filter(is_gpu_kernel, ours)
                if k.op == op and all(dtype in c.allowed_values.list.type for c in k.constraint)
            ]
            expected = HOST_MEMORY.get(name, set())
            if dtype == tf.int32.as_datatype_enum and name in INT32_DATA:
                expected = expected | {INT32_DATA[name], "output"}
            assert set(kernel.host_memory_arg) == expected, op
