"""What can be counted of the GPU's kernels without a GPU. These are counts, and not speed.

It needs `make build-tests TFSO_CUDA=ON`. The emulated part takes a few minutes.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator

from benchmarks import sass, workloads
from benchmarks.tables import Row, Table, number
from benchmarks.timer import Timer
from tests.gpu import fake_gpu

_LIBRARY = fake_gpu.PLUGIN.parents[1] / "libtf_sparse_ops.so"
_TYPES = {"float16": "tfso::Float16", "bfloat16": "tfso::BFloat16", "TF32": "float"}


def _machine_code(type_name: str, outputs: int) -> Row:
    factor = _TYPES[type_name]
    [kernel] = sass.kernels(_LIBRARY, 80, f"MmaConvolve<{factor}, {outputs}, {factor}>")
    return {
        "type": type_name,
        "outputs": outputs,
        "main-loop instructions for each MMA": number(kernel.main_loop.instructions_per_mma),
        "registers": kernel.registers,
        "spilled bytes": kernel.stack_bytes,
    }


def _attention_code(type_name: str, head_size: int) -> Row:
    # The first of the compiled sizes that holds the head.
    depth = {18: 24 if type_name == "TF32" else 32}.get(head_size, head_size)
    [kernel] = sass.kernels(_LIBRARY, 80, f"MmaAttend<{_TYPES[type_name]}, {depth}>")
    per_pair = sass.attention_instructions_per_pair(kernel, depth, is_tf32=type_name == "TF32")
    return {
        "type": type_name,
        "head size": head_size,
        "main-loop instructions for each pair": number(per_pair),
        "registers": kernel.registers,
        "spilled bytes": kernel.stack_bytes,
    }


def run(timer: Timer) -> Iterator[Table]:
    has_cuda = _LIBRARY.exists() and b".nv_fatbin" in _LIBRARY.read_bytes()
    if not (has_cuda and fake_gpu.PLUGIN.exists()):
        print("\nSkipped the GPU's counts: run `make build-tests TFSO_CUDA=ON` first.")
        return
    rows = [_machine_code(name, outputs) for name in _TYPES for outputs in (64, 128)]
    yield Table("GPU machine code", rows)
    rows = [_attention_code(name, size) for name in _TYPES for size in (16, 18, 32, 64)]
    yield Table("GPU attention's machine code", rows)
    if workloads.available_scans():
        environment = os.environ | fake_gpu.environment() | {"TF_CPP_MIN_LOG_LEVEL": "3"}
        command = [sys.executable, "-m", "benchmarks.emulated"]
        for name, rows in json.loads(subprocess.check_output(command, env=environment)).items():
            yield Table(name, rows)
