"""Our instructions beside those of CuTe, NVIDIA's own library, which does run on real cards.

The emulator and the kernels could agree with each other on a wrong layout. These tests rule that
out without a GPU.
"""

import functools
import re
import subprocess

import pytest

from tests.gpu.instructions.compilers import FOLDER, compile_with_cute, needs_nvcc

pytestmark = [needs_nvcc, pytest.mark.xdist_group("cute")]


def test_the_emulators_fragment_layouts_are_cutes(tmp_path):
    program = tmp_path / "layouts"
    compile_with_cute("--cudart=none", FOLDER / "layouts.cc", "-o", program)
    layouts = {"ours": {}, "cute": {}}
    for line in subprocess.check_output([program], text=True).splitlines():
        operand, whose, *places = line.split()
        layouts[whose][operand] = places
    # Four mma instructions of three operands each, and two forms of ldmatrix.
    assert len(layouts["ours"]) == 14
    assert layouts["ours"] == layouts["cute"]


def effects_of(ptx, kernel):
    """A kernel's stores and copies, with each register replaced by the expression that it holds."""
    body = re.search(rf"\.entry {kernel}\(.*?\{{(.*?)\bret;", ptx, re.DOTALL)[1]
    body = re.sub(r"//.*", "", body).replace(f"{kernel}_param", "param")
    # CuTe adds a hint for the cache, which does not change the result.
    body = body.replace(".L2::128B", "")
    values = {}

    def expand(operands):
        return re.sub(r"%\w+", lambda name: values[name[0]], operands.replace(" ", ""))

    effects = []
    for opcode, operands in re.findall(r"^\s*([a-z][\w.]*)\s*(.*);", body, re.MULTILINE):
        if opcode.startswith(("st.", "cp.")):
            effects.append(f"{opcode} {expand(operands)}")
            continue
        targets, sources = re.fullmatch(r"(\{.*?\}|%\w+)\s*,(.*)", operands).groups()
        expression = f"{opcode}({expand(sources)})"
        for index, target in enumerate(re.findall(r"%\w+", targets)):
            values[target] = f"{expression}[{index}]"
    return effects


@pytest.fixture(scope="module")
def ptx_for(tmp_path_factory):
    @functools.cache
    def compile_for(architecture):
        path = tmp_path_factory.mktemp("ptx") / "wrappers.ptx"
        compile_with_cute("--ptx", f"-arch=sm_{architecture}", FOLDER / "wrappers.cu", "-o", path)
        return path.read_text()

    return compile_for


@pytest.mark.parametrize(
    ("architecture", "name", "instruction"),
    [
        (75, "float16", "m16n8k8.row.col.f32.f16"),
        (75, "ldmatrix", "x4.m8n8"),
        (75, "ldmatrix_trans", "x4.trans"),
        (80, "float16", "m16n8k16.row.col.f32.f16"),
        (80, "bfloat16", "m16n8k16.row.col.f32.bf16"),
        (80, "tf32", "m16n8k8.row.col.f32.tf32"),
        (80, "ldmatrix", "x4.m8n8"),
        (80, "ldmatrix_trans", "x4.trans"),
        (80, "copy", "cp.async.cg"),
    ],
)
def test_our_wrappers_order_their_operands_as_cutes_do(ptx_for, architecture, name, instruction):
    ptx = ptx_for(architecture)
    ours = effects_of(ptx, f"ours_{name}")
    assert instruction in ours[0]
    assert ours == effects_of(ptx, f"cute_{name}")


def test_swapped_operands_would_be_noticed(ptx_for):
    ptx = ptx_for(80)
    assert effects_of(ptx, "swapped_float16") != effects_of(ptx, "cute_float16")
