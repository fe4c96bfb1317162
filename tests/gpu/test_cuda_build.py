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
def test_products_use_tensor_cores_spill_nothing_and_keep_attentions_loop_short(architecture):
    kernels = sass.kernels(
        tso.library_path(), architecture, "Convolve|Correlate|Mma(Attend|Query|Key)"
    )
    assert [kernel.name for kernel in kernels if kernel.stack_bytes > 0] == []

    # Each type has six widths of the convolution, and four of the kernel's gradient. int8 has the
    # six. Attention's three kernels have three sizes of head, and four in TF32.
    wanted = {70: 0, 75: 10 + 6 + 3 * 3}.get(architecture, 3 * 10 + 6 + 3 * (3 + 3 + 4))
    assert sum(kernel.main_loop is not None for kernel in kernels) == wanted

    for type_name, most, since in (("tfso::Float16", 10, 75), ("float", 16, 80)):
        if architecture >= since:
            [kernel] = [each for each in kernels if f"MmaAttend<{type_name}, 16>" in each.name]
            is_tf32 = type_name == "float"
            assert sass.attention_instructions_per_pair(kernel, 16, is_tf32=is_tf32) <= most
