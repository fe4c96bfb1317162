"""Writes stock_kernels.txt, which lists the stock ops that the fake GPU runs.

The list is the registry of TensorFlow's CUDA build. It is kept in a file because the builds for Arm
and for CPUs have no such registry. After a change of TensorFlow's version, a test asks for
`python -m tests.gpu.fake_gpu.stock_registry`, which needs the CUDA build and no GPU.

A line is an op, its arguments in host memory, and the dtypes that each attribute allows:

    Tile host=multiples T=float,half Tmultiples=int32,int64
"""

import collections
import re
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import types_pb2
from tensorflow.python.framework import kernels

PATH = Path(__file__).with_name("stock_kernels.txt")

# These only pass tensors on, so TensorFlow's own kernels work on any device.
PLUMBING = re.compile(
    r"(Ref)?(Enter|Exit|Identity|Merge|NextIteration|Switch)|_SwitchN|Const|_EagerConst"
    r"|Shape|ShapeN|Size|Rank|Reshape|ExpandDims|Squeeze"
    r"|(Stop|Prevent)Gradient|DebugGradientIdentity|PlaceholderWithDefault"
    r"|.*(Dataset|Iterator).*|GetOptions|Optional(FromValue|GetValue|HasValue|None)"
)
# These need XLA, NCCL or functions of their own, which the fake GPU lacks.
UNSUPPORTED = re.compile(r"_?Xla.*|ApproxTopK|Collective.*|_ScopedAllocator.*|BatchFunction")
# TensorFlow's own kernel for this has its input on the GPU, and an eager call then "uploads" from
# there. CUDA can tell from an address where it lies, and lets that pass. The fake GPU would not.
INT32_ZEROS = "ZerosLike host=x,y T=int32\n"


def _dtype_name(number):
    """As C++ spells it, such as "half" for DT_HALF."""
    return types_pb2.DataType.Name(number).removeprefix("DT_").lower()


def _is_offered(kernel, ops_on_cpu):
    if kernel.device_type != "GPU" or kernel.op not in ops_on_cpu or kernel.label:
        return False
    is_custom = ">" in kernel.op
    return not (is_custom or PLUMBING.fullmatch(kernel.op) or UNSUPPORTED.fullmatch(kernel.op))


def _merged(registrations):
    """Joins registrations that differ in one attribute. Each is a dict of sets of dtypes."""
    for attribute in sorted({name for registration in registrations for name in registration}):
        groups = collections.defaultdict(frozenset)
        for registration in registrations:
            others = frozenset(item for item in registration.items() if item[0] != attribute)
            groups[others, attribute in registration] |= registration.get(attribute, frozenset())
        registrations = [
            dict(others) | ({attribute: dtypes} if has_attribute else {})
            for (others, has_attribute), dtypes in groups.items()
        ]
    return registrations


def listing():
    registry = kernels.get_all_registered_kernels().kernel
    ops_on_cpu = {kernel.op for kernel in registry if kernel.device_type == "CPU"}
    registrations = collections.defaultdict(list)
    for kernel in registry:
        if _is_offered(kernel, ops_on_cpu):
            allowed = {
                constraint.name: frozenset(map(_dtype_name, constraint.allowed_values.list.type))
                for constraint in kernel.constraint
                if constraint.allowed_values.list.type
            }
            registrations[kernel.op, frozenset(kernel.host_memory_arg)].append(allowed)

    lines = {INT32_ZEROS}
    for (op, on_host), alike in registrations.items():
        for allowed in _merged(alike):
            lists = ([("host", on_host)] if on_host else []) + sorted(allowed.items())
            words = [f"{name}={','.join(sorted(values))}" for name, values in lists]
            lines.add(" ".join([op, *words]) + "\n")
    return "".join(sorted(lines))


if __name__ == "__main__":
    assert tf.test.is_built_with_cuda(), "This TensorFlow has no GPU kernels to list."
    PATH.write_text(listing())
