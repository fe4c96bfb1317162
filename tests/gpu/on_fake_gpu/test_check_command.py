"""`tso check` on the fake GPUs."""

import pytest

from tests.gpu.fake_gpu.journal import broken_op
from tests.helpers import run_forked
from tests.package.test_check_command import has_row
from tf_sparse_ops._command.main import main
from tf_sparse_ops._ops.records.index import all_records

CHECK_AN_OLD_CARD = """
from tests.gpu.fake_gpu.journal import card
from tf_sparse_ops._command.main import main

with card(architecture=70, load_error=209):
    assert main(["check", "--points", "20", "--ops", "Match"]) == 1
"""


@pytest.mark.slow
def test_every_op_passes_on_both_gpus(capsys):
    status = main(["check", "--points", "20"])
    printed = capsys.readouterr().out
    assert status == 0, printed
    assert f"All cases passed. Ops checked: {len(all_records())}." in printed
    for gpu in ("GPU:0", "GPU:1"):
        assert f"- {gpu}: " in printed
        for dtype in ("float16", "bfloat16", "float32", "float32 with TF32", "float64", "others"):
            assert has_row(printed, gpu, "CPU:0", dtype, r"[1-9]\d*", "0 ")
        for dtype in ("float16", "bfloat16", "float32 with TF32"):
            assert has_row(printed, gpu, f"{gpu} plain kernel", dtype, r"[1-9]\d*", "0 ")
        assert has_row(printed, gpu, "100", r"[\d.]+ ms", r"[\d.]+ ms")


def test_a_kernel_that_does_nothing_is_reported(capsys):
    with broken_op("PoolGrad"):
        assert main(["check", "--points", "40", "--ops", "Pool", "ToPoints"]) == 1
    printed = capsys.readouterr().out
    for gpu in ("GPU:0", "GPU:1"):
        assert has_row(printed, gpu, "PoolGrad[^|]*", "max_pool", "float32", "gradient of grid")
    assert "ToPoints" not in printed


def test_a_card_that_was_not_built_for_is_a_failure():
    printed = run_forked("-c", CHECK_AN_OLD_CARD)
    assert "TFSO_CUDA_ARCHITECTURES=70" in printed.splitlines()[-1]
    assert has_row(printed, "CPU:0", "portable forms", "float32", "1", "0 ")
