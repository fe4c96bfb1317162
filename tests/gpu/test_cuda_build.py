"""What can be shown of the compiled GPU kernels without running them."""

import re
import subprocess

import pytest

import tf_sparse_ops as tso
from tests.gpu.registry import check_registry
from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(not tso.build_info()["cuda"], reason="built without CUDA")


def run(*command):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def test_every_op_has_gpu_kernels():
    check_registry(lambda kernel: kernel.device_type == "GPU")


def test_the_library_brings_its_own_cuda_runtime():
    assert not re.findall(r" _*cu(?:da)?[A-Z]\w+", run("nm", "-D", tso.library_path()))
    assert "libcuda" not in run("readelf", "-d", tso.library_path())


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("source", "kernel", "variants"),
    [("sparse_conv", "Convolve", 2), ("kernel_grad", "Correlate", 1)],
)
def test_convolutions_use_tensor_cores_and_spill_nothing(
    source, kernel, variants, architecture, tmp_path
):
    log = run(
        *[
            "nvcc",
            "-std=c++17",
            "--extended-lambda",
            "--fmad=false",
            f"-I{ROOT}",
            "-cubin",
            "-Xptxas=-v",
            "--keep",
        ],
        *[
            f"--keep-dir={tmp_path}",
            f"-arch={architecture}",
            f"-o={tmp_path / 'out.cubin'}",
            ROOT / f"gpu/grids/{source}.cu",
        ],
    )
    spills = re.findall(rf"properties for \S*{kernel}\S*\s+(.*)", log)
    assert (
        spills == ["0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"] * 7 * variants
    )
    entries = (tmp_path / f"{source}.ptx").read_text().split(".entry ")
    assert sum("wmma.mma.sync" in entry for entry in entries) == 3 * variants
