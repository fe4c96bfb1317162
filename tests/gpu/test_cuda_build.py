"""What can be shown of the compiled GPU kernels without running them."""

import os
import re
import subprocess

import pytest

import tf_sparse_ops as tso
from benchmarks import sass
from tests.gpu.registry import check_registry

pytestmark = pytest.mark.skipif(not tso.build_info()["cuda"], reason="built without CUDA")


def inspect_library(*command):
    path = f"{sass.CUDA_TOOLS}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(
        [*command, tso.library_path()], env={**os.environ, "PATH": path}, text=True
    )


def test_every_op_has_gpu_kernels():
    check_registry(lambda kernel: kernel.device_type == "GPU")


def test_the_library_brings_its_own_cuda_runtime():
    assert not re.findall(r" _*cu(?:da)?[A-Z]\w+", inspect_library("nm", "-D"))
    assert "libcuda" not in inspect_library("readelf", "-d")


def test_the_library_holds_the_architectures_that_it_reports():
    def listed(option):
        return {int(n) for n in re.findall(r"\.sm_(\d+)\.", inspect_library("cuobjdump", option))}

    architectures = tso.build_info()["cuda_architectures"]
    assert listed("--list-elf") == set(architectures)
    assert listed("--list-ptx") == {architectures[-1]}


@pytest.mark.slow
@pytest.mark.parametrize("architecture", tso.build_info()["cuda_architectures"])
def test_convolutions_use_tensor_cores_and_spill_nothing(architecture):
    kernels = sass.kernels(tso.library_path(), architecture, "Convolve|Correlate")
    assert [kernel.name for kernel in kernels if kernel.stack_bytes > 0] == []

    # Each type has six widths of the convolution, and four of the kernel's gradient.
    types = {70: 0, 75: 1}.get(architecture, 3)
    assert sum(kernel.main_loop is not None for kernel in kernels) == 10 * types
