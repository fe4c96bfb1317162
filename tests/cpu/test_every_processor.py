"""Runs convolutions.cc on this machine's instruction sets, and on others under QEMU."""

import functools
import os
import platform
import shutil
import subprocess

import pytest

import tf_sparse_ops as tso
from tests.helpers import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("processors")]
SOURCES = [
    "tests/cpu/convolutions.cc",
    "cc/cpu/device.cc",
    *(f"cc/cpu/grids/{name}_conv.cc" for name in ("sparse", "nonzero", "int8", "bfloat16")),
    *(f"cc/cpu/simd/{name}_conv.cc" for name in ("sparse", "nonzero", "int8", "bfloat16")),
    *(f"cc/cpu/simd/{name}.cc" for name in ("batch_norm", "convert", "isa")),
]
OBJECTS = ROOT / "build/CMakeFiles/kernels.dir"
FLAGS = ["-O2", "-std=c++17", "-ffp-contract=off", "-fno-trapping-math", "-Wno-psabi", "-static"]


def required(tool):
    if not shutil.which(tool):
        assert not os.environ.get("TFSO_REQUIRE_QEMU"), f"{tool} is missing"
        pytest.skip(f"{tool} is not installed")
    return tool


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Returns the name of the instruction set that the program chose, and its hash."""
    folder = tmp_path_factory.mktemp("processors")

    @functools.cache
    def program(machine):
        compiler = "g++" if machine == platform.machine() else f"{machine}-linux-gnu-g++"
        inputs = SOURCES
        if machine == platform.machine():  # The library's own objects need not be compiled again.
            inputs = [SOURCES[0], *(OBJECTS / f"{source}.o" for source in SOURCES[1:])]
        command = [required(compiler), *FLAGS, "-I.", *inputs, "-pthread", "-o", folder / machine]
        subprocess.run(command, cwd=ROOT, check=True)
        return folder / machine

    @functools.cache
    def run(machine, isa="", processor=None):
        emulator = [required(f"qemu-{machine}"), "-cpu", processor] if processor else []
        result = subprocess.run(
            [*emulator, program(machine)],
            env={**os.environ, "TFSO_CPU_ISA": isa},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.split()

    return run


@pytest.mark.parametrize("isa", tso.build_info()["cpu_isas"])
def test_this_machines_sets_agree(run, isa):
    assert run(platform.machine(), isa) == [isa, run(platform.machine(), "baseline")[1]]


@pytest.mark.parametrize(
    ("machine", "processor", "isa"),
    [
        ("aarch64", "cortex-a53", "baseline"),
        ("aarch64", "neoverse-n1", "neon_dot"),
        ("x86_64", "Nehalem", "baseline"),
        ("x86_64", "Haswell", "avx2"),
    ],
)
def test_an_emulated_processor_chooses_its_set_and_agrees(run, machine, processor, isa):
    assert run(machine, processor=processor) == [isa, run(platform.machine(), "baseline")[1]]
