"""Compiles the small programs in this folder."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[2]

needs_nvcc = pytest.mark.skipif(
    shutil.which("nvcc") is None, reason="nvcc is not on PATH, and CuTe needs it or its headers"
)


def compile_with(compiler, *arguments):
    result = subprocess.run(
        [compiler, "-std=c++17", f"-I{ROOT}", *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-6000:]


def compile_with_cute(*arguments):
    # Only the package's headers are used, so it is found without being imported.
    package = importlib.util.find_spec("cutlass_library")
    assert package is not None, "Install nvidia-cutlass, as requirements-dev.txt says."
    compile_with("nvcc", f"-I{Path(package.origin).parent}/source/include", *arguments)
