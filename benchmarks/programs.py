"""Builds the two programs that run a detector without Python."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def onnxruntime_flags() -> list[str]:
    """For conda-forge's `onnxruntime-cpp`, in the prefix that TFSO_ONNXRUNTIME names."""
    prefix = Path(os.environ["TFSO_ONNXRUNTIME"])
    [header] = prefix.glob("include/**/onnxruntime_cxx_api.h")
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime"]
    return ["-std=c++17", "-Wall", "-Werror", "-isystem", str(header.parent), *libraries]


def build_onnx_detector(folder: Path) -> Path:
    command = [
        "c++",
        "-O2",
        ROOT / "examples/detect.cc",
        *onnxruntime_flags(),
        "-o",
        folder / "detect",
    ]
    subprocess.run(command, check=True)
    return folder / "detect"


def build_tensorflow_detector(folder: Path, include: str, lib: str) -> Path:
    source, program = ROOT / "benchmarks/contenders/detect_in_tensorflow.c", folder / "detect_in_tf"
    libraries = [f"{lib}/libtensorflow_{name}.so.2" for name in ("cc", "framework")]
    command = [
        "cc",
        "-O2",
        source,
        "-isystem",
        include,
        *libraries,
        f"-Wl,-rpath,{lib}",
        "-o",
        program,
    ]
    subprocess.run(command, check=True)
    return program
