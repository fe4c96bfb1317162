"""The GPU's code, run on the host. This shows its logic, and nothing about a real GPU."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, run_python, slow_cases

LIBRARY = ROOT / "build" / "libtf_sparse_ops_emulated.so"
LONGEST = "random_geometry or many_rows_and_samples or rows_of_any_length or trains_saves"


@pytest.mark.skipif(not LIBRARY.exists(), reason="`make test` builds the emulated library")
@pytest.mark.parametrize(
    "cases", [f"not ({LONGEST})", *slow_cases(LONGEST)], ids=["most", "longest"]
)
def test_the_op_tests_pass_through_the_gpu_op_kernels(cases):
    tests = ["tests/gpu/inside_emulator.py", "tests/ops", "tests/layers/test_layers.py"]
    printed = run_python(
        "-m",
        "pytest",
        "-q",
        "-k",
        cases,
        *tests,
        TFSO_EMULATOR=str(LIBRARY),
        CUDA_VISIBLE_DEVICES="",
    )
    assert " passed" in printed


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the sources, for the tests below to damage."""
    root = tmp_path_factory.mktemp("tree")
    for folder in ("build_support", "cc/core", "gpu", "tests"):
        shutil.copytree(ROOT / folder, root / folder)
    return root


def check(tree, options=""):
    result = subprocess.run(
        [tree / "gpu/check.sh", "--emulated", "build", "test"],
        env={**os.environ, "PYTHON": sys.executable, "PYTEST_ADDOPTS": options},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return result.returncode, result.stdout


@pytest.mark.slow
@pytest.mark.xdist_group("tree")
def test_tile_edges_under_address_sanitizer(tree):
    code, printed = check(tree)
    assert code == 0, printed[-6000:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "right", "wrong", "symptom"),
    [
        (
            "grids/sparse_conv.cu",
            "__syncthreads();  // The tiles are whole.",
            "",
            "Not equal to tolerance",
        ),
        (
            "grids/kernel_grad.cu",
            "row < rows ? entries[row]",
            "row < rows ? entries[row + 1]",
            "AddressSanitizer: heap-buffer-overflow",
        ),
    ],
    ids=["a missing barrier", "a shifted index"],
)
@pytest.mark.xdist_group("tree")
def test_the_emulator_catches(tree, file, right, wrong, symptom):
    path = tree / "gpu" / file
    source = path.read_text()
    assert source.count(right) == 1
    path.write_text(source.replace(right, wrong))
    try:
        code, printed = check(tree, "-x")
    finally:
        path.write_text(source)
    assert code != 0
    assert symptom in printed
