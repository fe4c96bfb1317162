"""What can be shown of the compiled GPU kernels without running them."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

import tf_sparse_ops as tso
from tests.gpu.registry import check_registry

pytestmark = pytest.mark.skipif(not tso.build_info()["cuda"], reason="built without CUDA")

# Where pip puts cuobjdump and nvdisasm. A full CUDA toolkit has them on PATH.
CUDA_TOOLS = Path(sysconfig.get_path("platlib")) / "nvidia/cu13/bin"


def inspect_library(*command):
    path = f"{CUDA_TOOLS}{os.pathsep}{os.environ['PATH']}"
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


@pytest.mark.parametrize("architecture", tso.build_info()["cuda_architectures"])
@pytest.mark.parametrize(("kernel", "variants"), [("Convolve", 2), ("Correlate", 1)])
def test_convolutions_use_tensor_cores_and_spill_nothing(kernel, variants, architecture):
    """A variant is compiled for four dtypes with plain arithmetic, and three on tensor cores."""
    cuobjdump = ["cuobjdump", f"--gpu-architecture=sm_{architecture}"]
    usage = inspect_library(*cuobjdump, "--dump-resource-usage")
    stack_bytes = dict(re.findall(rf"Function (\S*{kernel}\S*):\s+.* STACK:(\d+)", usage))
    # Registers spill into the stack frame, so a function without one spills nothing.
    assert list(stack_bytes.values()) == ["0"] * 7 * variants

    assembly = inspect_library(*cuobjdump, "--dump-sass", f"--function={','.join(stack_bytes)}")
    functions = assembly.split("Function : ")[1:]
    assert len(functions) == 7 * variants
    on_tensor_cores = sum("HMMA" in function for function in functions)
    assert on_tensor_cores == (3 * variants if architecture >= 80 else 0)
