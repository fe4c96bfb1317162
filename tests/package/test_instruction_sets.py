import os
from pathlib import Path

import pytest

import tf_sparse_ops as tso
from tests.helpers import run_forked, slow_cases

INFO = tso.build_info()
*NARROWER_SETS, WIDEST_SET = INFO["cpu_isas"]
# The tests, under tests/ops, of the kernels that are compiled once for each set.
VECTORISED = (
    "boxes",
    "test_golden.py",
    "points/test_interpolate.py",
    *(
        f"grids/test_{name}.py"
        for name in ("attention", "batch_norm", "pool", "rows", "sparse_conv")
    ),
)


def test_the_widest_set_is_the_default():
    assert INFO["cpu_isa"] == (os.environ.get("TFSO_CPU_ISA") or INFO["cpu_isas"][-1])


def test_bfloat16_products_are_the_default_only_on_amd():
    processor = Path("/proc/cpuinfo").read_text()
    assert ("avx512_bf16" in INFO["cpu_isas"]) == ("avx512_bf16" in processor)
    is_faster = "avx512_bf16" in processor and "AuthenticAMD" in processor
    assert (WIDEST_SET == "avx512_bf16") == is_faster


@pytest.mark.parametrize("isa", [*slow_cases(*NARROWER_SETS), WIDEST_SET])
def test_the_op_tests_pass_on_each_set(isa):
    # This process runs the op tests on the set in use, so that one need only be chosen by name.
    # An extension, such as avx512_vnni, has the float loops of the set that it extends, and
    # differs from it only in the convolutions.
    names = ["grids/test_int8_conv.py", *(() if "_" in isa else VECTORISED)]
    if INFO["cpu_isa"].startswith(f"{isa}_"):
        names = ["grids/test_int8_conv.py", "grids/test_sparse_conv.py"]
    tests = [] if isa == INFO["cpu_isa"] else [f"tests/ops/{name}" for name in names]
    chosen = f"{__file__}::test_the_widest_set_is_the_default"
    options = "-q", "-k", "not xla and not portable"  # Those forms have no loops of ours.
    assert " passed" in run_forked("-m", "pytest", *options, chosen, *tests, TFSO_CPU_ISA=isa)


def test_an_unknown_set_is_refused():
    program = "import tf_sparse_ops as t; t.conv(t.from_coords([[0, 0]], None)[0], [[[1]]])"
    with pytest.raises(AssertionError, match=r"TFSO_CPU_ISA must be one of \(baseline.*but is mmx"):
        run_forked("-c", program, TFSO_CPU_ISA="mmx")
