"""`gpu/check.sh` in the emulator. This shows the kernels' logic, and nothing about a real GPU."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT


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
