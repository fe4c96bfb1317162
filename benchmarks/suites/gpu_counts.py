"""What can be counted of the GPU's convolution without a GPU. These are counts, and not speed.

It needs `make build-tests TFSO_CUDA=ON`. The emulated part takes a few minutes.
"""

import os
import subprocess
import sys

from benchmarks import sass, workloads
from benchmarks.timer import Timer, print_header, print_row
from tests.gpu import simulator

_LIBRARY = simulator.PLUGIN.parents[1] / "libtf_sparse_ops.so"
_TYPES = {"float16": "tfso::Float16", "bfloat16": "tfso::BFloat16", "TF32": "float"}


def _print_compiled() -> None:
    print_header(
        "The convolution's machine code for sm_80",
        ["type", "outputs", "main-loop instructions for each MMA", "registers", "spilled bytes"],
    )
    for name, cpp_name in _TYPES.items():
        for outputs in (64, 128):
            [kernel] = sass.kernels(_LIBRARY, 80, f"MmaConvolve<{cpp_name}, {outputs}>")
            ratio = kernel.main_loop.instructions_per_mma
            print_row([name, outputs, ratio, kernel.registers, kernel.stack_bytes])


def run(timer: Timer) -> None:
    has_cuda = _LIBRARY.exists() and b".nv_fatbin" in _LIBRARY.read_bytes()
    if not (has_cuda and simulator.PLUGIN.exists()):
        print("\nSkipped the GPU's counts: run `make build-tests TFSO_CUDA=ON` first.")
        return
    _print_compiled()
    if workloads.available_scans():
        environment = os.environ | simulator.environment() | {"TF_CPP_MIN_LOG_LEVEL": "3"}
        subprocess.run([sys.executable, "-m", "benchmarks.emulated"], env=environment, check=True)
