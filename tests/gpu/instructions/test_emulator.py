"""The emulator's own behaviour. The cases are in emulated.cc."""

import os
import subprocess

import pytest

from tests.gpu.instructions.compilers import FOLDER, ROOT, compile_with

pytestmark = pytest.mark.xdist_group("emulator")

EMULATOR = ["fiber", "runtime", "shared_memory", "tensor_cores", "threads"]


def build(folder, *flags):
    program = folder / "emulated"
    sources = [FOLDER / "emulated.cc", ROOT / "gpu/check/host_stream.cc"]
    sources += [ROOT / f"gpu/kernel_emulator/{name}.cc" for name in EMULATOR]
    flags += ("-DTFSO_EMULATED", "-fno-strict-aliasing")
    compile_with("c++", *flags, *sources, "-o", program)
    return program


# The two builds switch between fibers in different ways on x86-64.
@pytest.fixture(scope="module")
def optimised(tmp_path_factory):
    return build(tmp_path_factory.mktemp("optimised"), "-O2")


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    return build(tmp_path_factory.mktemp("sanitized"), "-fsanitize=address")


def run(program, case, architecture):
    return subprocess.run(
        [program, case, str(architecture)],
        env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0:symbolize=0"},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("program", ["optimised", "sanitized"])
@pytest.mark.parametrize(
    ("case", "architecture"),
    [
        ("copies_land_at_their_wait", 80),
        ("waits_count_groups", 80),
        ("copies_land_at_once", 75),
        ("zero_fill", 75),
        ("zero_fill", 80),
        ("shuffles", 80),
        ("bank_conflicts", 80),
        ("float16", 75),
        ("float16", 80),
        ("bfloat16", 80),
        ("tf32", 80),
        ("counts_multiply_adds", 75),
        ("counts_multiply_adds", 80),
        ("rounds_to_tf32", 80),
        ("limits_shared_memory", 75),
        ("limits_shared_memory", 80),
    ],
)
def test_behaviour(request, program, case, architecture):
    result = run(request.getfixturevalue(program), case, architecture)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("case", "architecture", "complaint"),
    [
        ("misaligned_target", 80, "A shared address is misaligned"),
        ("misaligned_source", 80, "The source of a copy is misaligned"),
        ("misaligned_rows", 80, "A shared address is misaligned"),
        ("misaligned_word", 80, "A shared address is misaligned"),
        ("copy_past_the_end", 80, "outside the block's memory"),
        ("rows_past_the_end", 80, "outside the block's memory"),
        ("word_before_the_start", 80, "outside the block's memory"),
        ("store_past_the_end", 80, "AddressSanitizer: use-after-poison"),
        ("source_past_the_end", 80, "AddressSanitizer: global-buffer-overflow"),
        ("part_of_a_warp", 80, "Only part of a warp"),
        ("mixed_instructions", 80, "Only part of a warp"),
        ("part_of_a_block", 80, "Only part of a block"),
        ("only_multiplies", 70, "mma instruction needs sm_75"),
        ("float16", 70, "ldmatrix needs sm_75"),
        ("bfloat16", 75, "mma instruction needs sm_80"),
        ("tf32", 75, "mma instruction needs sm_80"),
        ("rounds_to_tf32", 75, "TF32 needs sm_80"),
    ],
)
def test_faults(sanitized, case, architecture, complaint):
    result = run(sanitized, case, architecture)
    assert result.returncode != 0
    assert complaint in result.stderr
