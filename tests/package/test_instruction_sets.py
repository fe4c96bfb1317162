import os
from pathlib import Path

import pytest

import tf_sparse_ops as tso
from tests.helpers import run_forked, slow_cases
from tf_sparse_ops._ops.records.index import families

INFO = tso.build_info()
*NARROWER_SETS, WIDEST_SET = INFO["cpu_isas"]
# These are not named after one family.
SHARED_TESTS = ["test_golden.py", "boxes/test_infinite_boxes.py", "grids/test_nonzero_conv.py"]


def files_of_families_with(isa):
    return {
        "{}/test_{}.py".format(*family.split("/"))
        for family, records in families().items()
        if any(isa in record.instruction_sets for record in records)
    }


def test_the_widest_set_is_the_default():
    assert INFO["cpu_isa"] == (os.environ.get("TFSO_CPU_ISA") or INFO["cpu_isas"][-1])


def test_bfloat16_products_are_the_default_only_on_amd():
    processor = Path("/proc/cpuinfo").read_text()
    assert ("avx512_bf16" in INFO["cpu_isas"]) == ("avx512_bf16" in processor)
    is_faster = "avx512_bf16" in processor and "AuthenticAMD" in processor
    assert (WIDEST_SET == "avx512_bf16") == is_faster


@pytest.mark.parametrize("isa", [*slow_cases(*NARROWER_SETS), WIDEST_SET])
def test_the_op_tests_pass_on_each_set(isa):
    # Every family with vector loops has some for AVX2. An extension, such as avx512_vnni, has the
    # float loops of the set that it extends.
    names = files_of_families_with(isa if "_" in isa else "avx2")
    if INFO["cpu_isa"].startswith(f"{isa}_"):  # Only what its extensions replace is still untested.
        extensions = [name for name in INFO["cpu_isas"] if name.startswith(f"{isa}_")]
        names = set().union(*map(files_of_families_with, extensions))
    elif "_" not in isa:
        names.update(SHARED_TESTS)
    # This process runs the op tests on the set in use, so that one need only be chosen by name.
    tests = [] if isa == INFO["cpu_isa"] else [f"tests/ops/{name}" for name in sorted(names)]
    chosen = f"{__file__}::test_the_widest_set_is_the_default"
    options = "-q", "-k", "not xla and not portable"  # Those forms have no loops of ours.
    assert " passed" in run_forked("-m", "pytest", *options, chosen, *tests, TFSO_CPU_ISA=isa)


def test_an_unknown_set_is_refused():
    program = "import tf_sparse_ops as t; t.conv(t.from_coords([[0, 0]], None)[0], [[[1]]])"
    with pytest.raises(AssertionError, match=r"TFSO_CPU_ISA must be one of \(baseline.*but is mmx"):
        run_forked("-c", program, TFSO_CPU_ISA="mmx")
