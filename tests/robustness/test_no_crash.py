import filecmp
import json
import os
import shutil

import pytest

import tf_sparse_ops as tso
from tests.gpu import fake_gpu
from tests.helpers import ROOT, run_forked, run_python, sanitizer_environment
from tf_sparse_ops._ops.records.index import all_records

SANITIZED = ROOT / "build" / "libtf_sparse_ops_sanitized.so"
SEED = int(os.environ.get("TFSO_FUZZ_SEED", "0"))


def fuzz(run, seed, rounds, **environment):
    """Returns the path of the library that was fuzzed."""
    printed = run("-m", "tests.robustness.fuzz", SEED + seed, rounds, **environment)
    report = json.loads(printed.splitlines()[-1])
    outcomes = report["outcomes"]
    assert [record.name for record in all_records() if not record.is_named_in(outcomes)] == []
    assert all(counts["returned"] for counts in outcomes.values())
    never_refused = [name for name, counts in outcomes.items() if "refused" not in counts]
    assert never_refused == ["sparse_ops_gelu"]  # It takes one tensor, of any shape.
    return report["library"]


@pytest.mark.slow
def test_spoiled_calls_return_or_raise():
    fuzz(run_forked, 0, 1000)


@pytest.mark.slow
@pytest.mark.skipif(not fake_gpu.PLUGIN.exists(), reason="`make test` builds the fake GPU")
def test_spoiled_calls_on_the_fake_gpu():
    assert "fake_gpu" in fuzz(run_python, 1, 300, **fake_gpu.environment())


@pytest.fixture
def sanitized(tmp_path):
    """The environment of a process whose package holds the sanitized library."""
    if not SANITIZED.exists():
        pytest.skip("`make test` builds the sanitized library")
    package = shutil.copytree(ROOT / "tf_sparse_ops", tmp_path / "tf_sparse_ops")
    shutil.copy(SANITIZED, package / "libtf_sparse_ops.so")
    (package / "tensorflow_version.txt").write_text(tso.build_info()["tensorflow"])
    return {"PYTHONPATH": f"{tmp_path}:{ROOT}", "cwd": tmp_path, **sanitizer_environment()}


@pytest.mark.slow
def test_spoiled_calls_under_address_and_undefined_behaviour_sanitizers(sanitized):
    assert filecmp.cmp(fuzz(run_python, 2, 500, **sanitized), SANITIZED)


@pytest.mark.slow
def test_valid_calls_around_tile_edges_under_the_sanitizers(sanitized):
    library = run_python("-m", "tests.robustness.edges", **sanitized).strip()
    assert filecmp.cmp(library, SANITIZED)


TOO_LARGE = """
import numpy as np, pytest, tensorflow as tf, tf_sparse_ops as tso
from tests.helpers import cap_memory
grid, _ = tso.voxelize(np.random.rand(200_000, 3), None, 0.001, bounds=(0, 1))
expected = tso.max_pool(grid, 2)["features"]
cap_memory(1 << 30)
for call in (
    lambda: tso.to_dense(grid),
    lambda: tso.conv_transpose(grid, np.ones((16, 16, 16, 1, 1)), strides=16),
    lambda: tso.conv_transpose(grid, np.ones((2, 2, 2, 4096, 1)), strides=2),
    lambda: tso.submanifold_conv(grid, np.ones((16, 16, 16, 1, 1))),
    lambda: tso.global_pool({**grid, "shape": [2**31 - 1, -1, -1, -1]}),
    lambda: tso.bbox_overlaps(*np.ones((2, 200_000, 4))),
):
    with pytest.raises(tf.errors.ResourceExhaustedError):
        call()
    assert np.array_equal(tso.max_pool(grid, 2)["features"], expected)
"""


def test_an_output_too_large_for_memory_raises_and_the_next_call_works():
    run_forked("-c", TOO_LARGE)


@pytest.mark.slow
def test_memory_is_flat_over_steps_on_changing_clouds():
    eager, traced = json.loads(run_forked("-m", "tests.robustness.long_run", 2000))
    # A step's tensors are several MB, so keeping even one small table of each would show.
    assert eager < 20e6
    assert traced < 20e6
