"""`gpu/check.sh` in the emulator. This shows the kernels' logic, and nothing about a real GPU."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

WRONG_RESULT = "Not equal to tolerance"
OVERFLOW = "AddressSanitizer: heap-buffer-overflow"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the sources, for the tests below to damage."""
    root = tmp_path_factory.mktemp("tree")
    for folder in ("build_support", "cc/core", "gpu", "tests", "tf_sparse_ops/_checks"):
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
        ("mma_conv.cuh", "__syncthreads();", "", WRONG_RESULT),
        ("mma_conv.cuh", "WaitForCopies<kStages - 2>", "WaitForCopies<kStages - 1>", WRONG_RESULT),
        ("mma_kernel_grad.cu", "LoadMatrices<true>", "LoadMatrices<false>", WRONG_RESULT),
        ("tiled_table.cu", "row < end ? entries[row]", "row <= end ? entries[row]", OVERFLOW),
    ],
    ids=["a missing barrier", "a late wait", "a dropped .trans", "a read past the end"],
)
@pytest.mark.xdist_group("tree")
def test_the_emulator_catches(tree, file, right, wrong, symptom):
    path = tree / "gpu/grids" / file
    source = path.read_text()
    assert source.count(right) == 1
    path.write_text(source.replace(right, wrong))
    try:
        code, printed = check(tree, "-x -k test_convolution.py")
    finally:
        path.write_text(source)
    assert code != 0
    assert symptom in printed
